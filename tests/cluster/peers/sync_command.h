#pragma once

#include "support/database.h"
#include "support/sandbox.h"

namespace cleave::test {

// Loads the topics PREFIX.public.TABLE into the tables of those names. The source's name is "s".
inline Command sync_of(const Database& target, const std::string& brokers,
                       const std::string& prefix, const std::vector<std::string>& tables,
                       Settings settings = {}) {
  settings.insert({{"target.url", fmt::format("jdbc:postgresql://127.0.0.1:{}/{}",
                                              target.server().port(), target.name())},
                   {"target.user", "postgres"},
                   {"data_source", "s"},
                   {"s.type", "debezium"},
                   {"s.namespace", prefix},
                   {"s.kafka.server", brokers},
                   {"s.kafka.fetch.wait.max.ms", "10"},
                   {"s.kafka.reconnect.backoff.max.ms", "200"},
                   {"merge.interval", "20"},
                   {"state.server.port", "0"}});
  std::string configuration;
  for (const auto& [key, value] : settings) configuration += fmt::format("{} = {}\n", key, value);
  std::string mappings;
  for (const std::string& table : tables)
    mappings += fmt::format("public.{0} = public.{0}\n", table);
  const std::filesystem::path folder = new_folder();
  write_file(folder / "config.properties", configuration);
  write_file(folder / "s.properties", mappings);
  return {"cleave", "sync", "--config", folder / "config.properties"};
}

inline Outcome drain(Command command) {
  command.emplace_back("--drain");
  return Program(command).finish();
}

}  // namespace cleave::test
