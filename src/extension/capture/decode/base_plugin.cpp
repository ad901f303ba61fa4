#include "extension/capture/decode/base_plugin.h"

namespace cleave::extension {

OutputPluginCallbacks load_base_plugin(const std::string& name) {
  // Only an absolute path is never looked up in dynamic_library_path, where cleave's comes first.
  const std::string path = fmt::format("{}/{}", pkglib_path, name);
  const auto fill = reinterpret_cast<LogicalOutputPluginInit>(
      pg_call(load_external_function, path.c_str(), "_PG_output_plugin_init", true, nullptr));
  OutputPluginCallbacks callbacks{};
  pg_call(fill, &callbacks);
  return callbacks;
}

}  // namespace cleave::extension
