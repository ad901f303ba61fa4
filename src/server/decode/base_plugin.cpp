#include "server/decode/base_plugin.h"

namespace cleave::server {

OutputPluginCallbacks load_base_plugin(const std::string& name) {
  // A name with a directory is not looked up in dynamic_library_path, where cleave's comes first.
  const std::string path = "$libdir/" + name;
  const auto fill = reinterpret_cast<LogicalOutputPluginInit>(
      pg_call(load_external_function, path.c_str(), "_PG_output_plugin_init", true, nullptr));
  OutputPluginCallbacks callbacks{};
  pg_call(fill, &callbacks);
  return callbacks;
}

}  // namespace cleave::server
