#pragma once

#include "extension/pg/guard.h"

extern "C" {
#include "replication/logical.h"
#include "replication/output_plugin.h"
}

namespace cleave::extension {

// Loads the stock output plugin of that name, never cleave's decoder that stands in for it.
// A callback that the plugin does not have is null.
OutputPluginCallbacks load_base_plugin(const std::string& name);

}  // namespace cleave::extension
