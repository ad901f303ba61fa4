#pragma once

#include <string_view>
#include <vector>

#include "bench/figures.h"
#include "support/server.h"
#include "support/write_load.h"

namespace cleave::test {

// One run of a scenario gives one value for each of its rows in the table. It throws if a write
// fails or a row is wrong, because such a run has no speed worth reporting.
struct Scenario {
  std::string_view name;
  std::vector<Figure> (*run)(const Server& server, const LoadOptions& load);
  // Runs only when it is named.
  bool slow = false;
};

std::vector<Figure> distribute_into_8(const Server& server, const LoadOptions& load);
std::vector<Figure> reshapes(const Server& server, const LoadOptions& load);
std::vector<Figure> move_shard(const Server& server, const LoadOptions& load);
std::vector<Figure> catch_up(const Server& server, const LoadOptions& load);
std::vector<Figure> decoding(const Server& server, const LoadOptions& load);
std::vector<Figure> local_statements(const Server& server, const LoadOptions& load);
std::vector<Figure> remote_statements(const Server& server, const LoadOptions& load);
std::vector<Figure> remote_bulk(const Server& server, const LoadOptions& load);
std::vector<Figure> insert_queue(const Server& server, const LoadOptions& load);
std::vector<Figure> bystanders(const Server& server, const LoadOptions& load);
std::vector<Figure> copier(const Server& server, const LoadOptions& load);
std::vector<Figure> archive(const Server& server, const LoadOptions& load);
std::vector<Figure> sync_from_kafka(const Server& server, const LoadOptions& load);
std::vector<Figure> stream_to_kafka(const Server& server, const LoadOptions& load);
std::vector<Figure> growth(const Server& server, const LoadOptions& load);
std::vector<Figure> job_memory(const Server& server, const LoadOptions& load);

inline constexpr Scenario kScenarios[] = {
    {"distribute_into_8", distribute_into_8},
    {"reshapes", reshapes},
    {"move_shard", move_shard},
    {"catch_up", catch_up},
    {"decoding", decoding},
    {"local_statements", local_statements},
    {"remote_statements", remote_statements},
    {"remote_bulk", remote_bulk},
    {"insert_queue", insert_queue},
    {"bystanders", bystanders},
    {"copier", copier},
    {"archive", archive},
    {"sync", sync_from_kafka},
    {"stream", stream_to_kafka},
    {"growth", growth, true},
    {"job_memory", job_memory, true},
};

}  // namespace cleave::test
