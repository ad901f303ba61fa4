#pragma once

#include "tools/cli/command.h"
#include "tools/kafka/client.h"

namespace cleave::cli {

// The settings in the file of --kafka-config, and over them those of --kafka.
kafka::Settings kafka_settings(const Arguments& arguments);

}  // namespace cleave::cli
