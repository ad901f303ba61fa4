#pragma once

#include "extension/capture/decode/base_plugin.h"

namespace cleave::extension {

// The callbacks of the CDC decoder over a stock plugin: that plugin's output, as it would be if no
// table were distributed. Each library that calls this stands in for one plugin.
OutputPluginCallbacks cdc_decoder_over(const std::string& base_plugin);

}  // namespace cleave::extension
