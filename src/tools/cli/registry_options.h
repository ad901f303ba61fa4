#pragma once

#include "tools/cli/command.h"
#include "tools/format/avro/registry.h"

namespace cleave::cli {

// From --schema-registry and --schema-registry-config. Without URLs if neither is given.
format::avro::RegistryOptions registry_options(const Arguments& arguments);

}  // namespace cleave::cli
