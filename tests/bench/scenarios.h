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
};

std::vector<Figure> distribute_into_8(const Server& server, const LoadOptions& load);
std::vector<Figure> distribute_into_32(const Server& server, const LoadOptions& load);
std::vector<Figure> move_shard(const Server& server, const LoadOptions& load);
std::vector<Figure> remote_updates(const Server& server, const LoadOptions& load);
std::vector<Figure> job_memory(const Server& server, const LoadOptions& load);
std::vector<Figure> decoding(const Server& server, const LoadOptions& load);
std::vector<Figure> copier(const Server& server, const LoadOptions& load);

inline constexpr Scenario kScenarios[] = {
    {"distribute_into_8", distribute_into_8},
    {"distribute_into_32", distribute_into_32},
    {"move_shard", move_shard},
    {"remote_updates", remote_updates},
    {"job_memory", job_memory},
    {"decoding", decoding},
    {"copier", copier},
};

}  // namespace cleave::test
