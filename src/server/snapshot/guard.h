#pragma once

namespace cleave::server {

// A snapshot from before a cutover would see too few rows in the new shards. These hooks give a
// statement that only waited for the cutover a new snapshot, and refuse the others with SQLSTATE
// 40001. Call while the library is preloaded.
void guard_old_snapshots();

// Call after a cutover: the statement that made it has such a snapshot too.
void note_own_cutover();

}  // namespace cleave::server
