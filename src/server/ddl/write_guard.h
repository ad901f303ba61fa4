#pragma once

namespace cleave::server {

// Refuses two kinds of write that privileges allow and no plain server would: that of a user's
// function on a worker, and that of pg_write_all_data to cleave's catalog.
void install_write_guard();

}  // namespace cleave::server
