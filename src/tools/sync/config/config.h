#pragma once

#include <optional>
#include <set>

#include "core/base/clock.h"
#include "core/pq/connection.h"
#include "tools/format/avro/registry.h"
#include "tools/format/decode/decoder.h"
#include "tools/kafka/client.h"
#include "tools/properties/properties.h"

namespace cleave::sync {

using format::Format;
using properties::Location;
using properties::Property;

// A table's name as it was typed: a part without quotes may stand for its lower-case form.
struct TypedName {
  QualifiedName exact;
  QualifiedName folded;
  Location location;
};

struct Mapping {
  // "db.table"
  std::string source_table;
  std::string topic;
  TypedName target;
};

enum class Truncates : std::uint8_t { safe, apply, skip };

struct SourceConfig {
  std::string name;
  Format format = Format::maxwell;
  std::string group;
  kafka::Settings kafka;
  std::vector<Mapping> mappings;
  format::DecoderOptions decoding;
  format::avro::RegistryOptions registry;
  Truncates truncates = Truncates::safe;
  // Each is "db.table".
  std::set<std::string> ignored_tables;
  // Each is "db.table.name", "db.table.*" or "*".
  std::set<std::string> ignored_fields;
  std::set<std::string> optional_columns;
  // How long a silent process keeps its topics.
  Milliseconds session_timeout{};
};

struct Config {
  pq::Address target;
  Location target_location;
  std::vector<SourceConfig> sources;
  std::size_t batch_size = 0;
  Milliseconds merge_interval{};
  std::size_t queue_size = 0;
  int connections = 0;
  std::string offsets_schema;
  bool dead_letters = false;
  // Empty without the console reporter.
  std::optional<std::chrono::seconds> report_interval;
  std::string state_address;
  // Zero for any free port.
  int state_port = 0;
};

// Reads bireme's config.properties and the mapping files. Errors name the file and the line.
Config read_config(const std::filesystem::path& file);

// What was understood, without passwords or the values of Kafka's settings.
std::string describe(const Config& config);

}  // namespace cleave::sync
