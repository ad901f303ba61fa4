#pragma once

namespace cleave::extension {

// Registers the launcher, which gives every unfinished job a process: when the server starts, and
// whenever a job's process dies. It does the same for each coordinator's maintenance.
// Call while the library is preloaded.
void register_launcher();

}  // namespace cleave::extension
