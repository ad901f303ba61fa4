#pragma once

namespace cleave::extension {

// Call while the library is preloaded. A session of pg_dump then includes the insert queue, and
// reads all nodes as of one moment.
void watch_for_dumps();

}  // namespace cleave::extension
