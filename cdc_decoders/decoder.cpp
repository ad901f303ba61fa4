// A library that stands in for the output plugin CLEAVE_BASE_PLUGIN, under that plugin's name.

#include "extension/capture/decode/cdc_decoder.h"

extern "C" {
PG_MODULE_MAGIC;

// NOLINTNEXTLINE(bugprone-reserved-identifier)
PGDLLEXPORT void _PG_output_plugin_init(OutputPluginCallbacks* callbacks) {
  using namespace cleave::extension;
  *callbacks = pg_entry([] { return cdc_decoder_over(CLEAVE_BASE_PLUGIN); });
}
}
