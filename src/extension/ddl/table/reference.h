#pragma once

namespace cleave::extension {

// Keeps the rows of reference tables' copies in step with DDL. Call while the library is preloaded,
// after every hook that carries DDL to workers.
void install_reference_hook();

}  // namespace cleave::extension
