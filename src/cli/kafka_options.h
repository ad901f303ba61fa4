#pragma once

#include "cli/command.h"
#include "feed/kafka_client.h"

namespace cleave::cli {

// The settings in the file of --kafka-config, and over them those of --kafka.
feed::KafkaSettings kafka_settings(const Arguments& arguments);

}  // namespace cleave::cli
