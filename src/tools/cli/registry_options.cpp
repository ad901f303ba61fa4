#include "tools/cli/registry_options.h"

#include "tools/properties/properties.h"

namespace cleave::cli {
namespace {

void read_file(format::avro::RegistryOptions& options, const std::string& path) {
  constexpr std::string_view kPrefix = "schema.registry.";
  for (const properties::Property& property : properties::read_properties(path)) {
    const std::string_view key = property.key;
    try {
      options.set(key.starts_with(kPrefix) ? key.substr(kPrefix.size()) : key, property.value);
    } catch (const Error& error) {
      throw property.location.blame(error);
    }
  }
}

}  // namespace

format::avro::RegistryOptions registry_options(const Arguments& arguments) {
  format::avro::RegistryOptions options;
  const std::optional<std::string> path = arguments.text("--schema-registry-config");
  try {
    if (path) read_file(options, *path);
    if (const auto url = arguments.text("--schema-registry")) options.set("url", *url);
  } catch (const Error& error) {
    throw Error(kWrongUsage, "{}", error.message()).with_hint("{}", error.hint());
  }
  if (path && options.urls.empty())
    throw Error(kWrongUsage, "--schema-registry-config needs a url, or --schema-registry");
  if (!options.urls.empty() && !arguments.has("--brokers"))
    throw Error(kWrongUsage, "Avro needs --brokers");
  return options;
}

}  // namespace cleave::cli
