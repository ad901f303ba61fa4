#pragma once

namespace cleave::extension {

// The hooks for statements on databases and roles, which work in a database without the extension
// too. Call while the library is preloaded, after the hooks for other DDL are installed.
void install_shared_object_hooks();

}  // namespace cleave::extension
