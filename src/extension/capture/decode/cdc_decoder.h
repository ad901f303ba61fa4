#pragma once

#include "extension/capture/decode/base_plugin.h"

// Fills in the callbacks of the CDC decoder over a stock plugin: that plugin's output, as it would
// be if no table were distributed. The libraries of cdc_decoders call this, each for one plugin.
//
// It also serves a server that has not preloaded cleave. So the decoder must not count on _PG_init:
// on hooks, a SharedArea or a setting's variable.
extern "C" PGDLLEXPORT void cleave_cdc_decoder(const char* base_plugin,
                                               OutputPluginCallbacks* callbacks);
