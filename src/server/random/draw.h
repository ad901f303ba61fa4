#pragma once

// Each statement draws one shard of each randomly distributed table that it inserts into.

namespace cleave::server {

// Call while the library is preloaded, after the other hooks that run COPY.
void install_random_draws();

}  // namespace cleave::server
