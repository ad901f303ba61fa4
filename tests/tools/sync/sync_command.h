#pragma once

#include "support/database.h"
#include "support/sandbox.h"

namespace cleave::test {

inline std::string jdbc_url(int port, const std::string& database) {
  return fmt::format("jdbc:postgresql://127.0.0.1:{}/{}", port, database);
}

// With one source, named "s". The given settings replace the usual ones.
inline Command sync_with(Settings settings, const std::string& mappings) {
  settings.insert({{"target.user", "postgres"},
                   {"data_source", "s"},
                   {"s.kafka.fetch.wait.max.ms", "10"},
                   {"s.kafka.reconnect.backoff.max.ms", "200"},
                   {"merge.interval", "20"},
                   {"state.server.port", "0"}});
  std::string configuration;
  for (const auto& [key, value] : settings) configuration += fmt::format("{} = {}\n", key, value);
  const std::filesystem::path folder = new_folder();
  write_file(folder / "config.properties", configuration);
  write_file(folder / "s.properties", mappings);
  return {"cleave", "sync", "--config", folder / "config.properties"};
}

// Loads the topics PREFIX.public.TABLE into the tables of those names.
inline Command sync_of(const Database& target, const std::string& brokers,
                       const std::string& prefix, const std::vector<std::string>& tables,
                       Settings settings = {}) {
  settings.insert({{"target.url", jdbc_url(target.server().port(), target.name())},
                   {"s.type", "debezium"},
                   {"s.namespace", prefix},
                   {"s.kafka.server", brokers}});
  std::string mappings;
  for (const std::string& table : tables)
    mappings += fmt::format("public.{0} = public.{0}\n", table);
  return sync_with(std::move(settings), mappings);
}

inline Command draining(Command words) {
  words.emplace_back("--drain");
  return words;
}

inline Outcome drain(Command words) { return Program(draining(std::move(words))).finish(); }

}  // namespace cleave::test
