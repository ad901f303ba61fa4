#include "support/debezium.h"

#include <csignal>

#include "support/sandbox.h"

namespace cleave::test {

DebeziumConnectors::DebeziumConnectors(const Database& source, const KafkaBroker& broker,
                                       const std::map<std::string, Settings>& connectors)
    : broker_(broker), home_(new_folder()) {
  Command command{"scripts/java-peer", "Connector", broker.brokers()};
  for (auto [prefix, settings] : connectors) {
    settings.insert(
        {{"name", prefix},
         {"topic.prefix", prefix},
         {"slot.name", "debezium_" + prefix},
         {"connector.class", "io.debezium.connector.postgresql.PostgresConnector"},
         {"offset.storage", "org.apache.kafka.connect.storage.MemoryOffsetBackingStore"},
         {"plugin.name", "pgoutput"},
         {"publication.name", "feed"},
         {"publication.autocreate.mode", "disabled"},
         {"database.hostname", "127.0.0.1"},
         {"database.port", std::to_string(source.server().port())},
         {"database.user", "postgres"},
         {"database.dbname", source.name()},
         {"poll.interval.ms", "50"}});
    std::string text;
    for (const auto& [name, value] : settings) text += fmt::format("{} = {}\n", name, value);
    write_file(home_ / prefix, text);
    command.push_back(home_ / prefix);
    prefixes_.push_back(prefix);
  }
  process_.emplace(command, home_ / "log", home_ / "log");
}

DebeziumConnectors::~DebeziumConnectors() { process_->signal(SIGKILL); }

void DebeziumConnectors::wait_for(const std::string& table, int messages) {
  for (const std::string& prefix : prefixes_) {
    for (const char* variant : {"", "plain-"}) {
      const std::string topic = fmt::format("{}{}.{}", variant, prefix, table);
      const auto has_them = [&] {
        if (!process_->running()) {
          throw std::runtime_error("Debezium ended. " + log_excerpt(read_file(home_ / "log")));
        }
        return broker_.partitions_of(topic) > 0 && broker_.offsets_of(topic, 0).second >= messages;
      };
      wait_until("Debezium has written to " + topic, has_them, 2 * kPatience);
    }
  }
}

}  // namespace cleave::test
