// A library that stands in for the output plugin CLEAVE_BASE_PLUGIN, under that plugin's name. It
// only finds the CDC decoder in cleave.so. It has no objects, so the server's errors may jump.

#include <dlfcn.h>

#include "extension/capture/decode/cdc_decoder.h"

namespace {

constexpr const char* kEntry = "cleave_cdc_decoder";

// For a server that has not preloaded cleave, or still runs a release without that function. The
// server's own loader would call _PG_init, which refuses to run once the server has started.
void* open_library_and_find_entry() {
  Dl_info self{};
  dladdr(&kEntry, &self);
  char* folder = pstrdup(self.dli_fname);
  get_parent_directory(folder);
  void* library = dlopen(psprintf("%s/../cleave.so", folder), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, kEntry) : nullptr;
  if (entry == nullptr) {
    const char* cause = pstrdup(dlerror());
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_FILE),
            errmsg("cleave's decoder for %s cannot load the cleave library", CLEAVE_BASE_PLUGIN),
            errdetail_internal("%s", cause), errhint("Install cleave on this server again."));
  }
  return entry;
}

}  // namespace

extern "C" {
PG_MODULE_MAGIC;

// NOLINTNEXTLINE(bugprone-reserved-identifier)
PGDLLEXPORT void _PG_output_plugin_init(OutputPluginCallbacks* callbacks) {
  void* entry = dlsym(RTLD_DEFAULT, kEntry);
  if (entry == nullptr) entry = open_library_and_find_entry();
  reinterpret_cast<decltype(&cleave_cdc_decoder)>(entry)(CLEAVE_BASE_PLUGIN, callbacks);
}
}
