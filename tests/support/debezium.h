#pragma once

#include <map>
#include <optional>
#include <string>

#include "support/database.h"
#include "support/kafka_broker.h"

namespace cleave::test {

// Debezium's own PostgreSQL connector, which takes a snapshot of the publication "feed" and then
// follows it. It writes JSON with schemas to PREFIX.SCHEMA.TABLE, and without them to
// plain-PREFIX.SCHEMA.TABLE.
class DebeziumConnectors {
 public:
  // A connector for each topic prefix, with settings beside Debezium's defaults. They share a JVM.
  DebeziumConnectors(const Database& source, const KafkaBroker& broker,
                     const std::map<std::string, Settings>& connectors);
  DebeziumConnectors(const DebeziumConnectors&) = delete;
  DebeziumConnectors& operator=(const DebeziumConnectors&) = delete;
  ~DebeziumConnectors();

  // Until each has sent so many messages of a table, given as SCHEMA.TABLE. Throws if one fails.
  void wait_for(const std::string& table, int messages);

 private:
  const KafkaBroker& broker_;
  std::vector<std::string> prefixes_;
  std::filesystem::path home_;
  std::optional<Process> process_;
};

}  // namespace cleave::test
