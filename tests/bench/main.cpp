// Runs the named scenarios, or all but the slow ones, several times and prints one table.
// Usage: bench RUNS ROWS WRITES_PER_SECOND [SCENARIO...]

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <thread>

#include "bench/scenarios.h"
#include "support/standalone.h"

namespace cleave::test {
namespace {

int usage() {
  std::fputs("Usage: bench RUNS ROWS WRITES_PER_SECOND [SCENARIO...]\nScenarios:", stderr);
  for (const Scenario& scenario : kScenarios) fmt::print(stderr, " {}", scenario.name);
  std::fputs("\n", stderr);
  return 2;
}

bool measure(const Server& server, std::span<const Scenario> scenarios, int runs,
             LoadOptions load) {
  fmt::print(
      "PostgreSQL {} on {} cores, with fsync and otherwise default memory and WAL settings.\n"
      "{} rows and two indexes; {} writers aim at {} writes a second in all.\n",
      server.connect().value<std::string>(sql("SHOW server_version")),
      std::thread::hardware_concurrency(), load.rows, load.writers, load.writes_per_second);
  std::vector<Figure> figures;
  // Scenarios take turns, so that a slow minute does not fall on all runs of one.
  for (int run = 1; run <= runs; ++run, ++load.seed) {
    fmt::print(stderr, "Run {} of {}\n", run, runs);
    for (const Scenario& scenario : scenarios) {
      for (Figure& figure : scenario.run(server, load)) figures.push_back(std::move(figure));
    }
  }
  if (runs > 1) fmt::print("\nMedian (lowest-highest) of {} runs:\n", runs);
  fmt::print("\n{}", table_of(figures));
  return true;
}

}  // namespace
}  // namespace cleave::test

int main(int argc, char** argv) {
  using namespace cleave::test;
  const auto argument = [&](int position) { return argc >= 4 ? std::atoi(argv[position]) : 0; };
  if (argument(1) <= 0 || argument(2) <= 0 || argument(3) <= 0) return usage();
  std::vector<Scenario> chosen;
  for (const std::string_view name : std::span(argv + 4, argv + argc)) {
    const Scenario* scenario = std::ranges::find(kScenarios, name, &Scenario::name);
    if (scenario == std::end(kScenarios)) {
      fmt::print(stderr, "There is no scenario \"{}\".\n", name);
      return usage();
    }
    chosen.push_back(*scenario);
  }
  if (chosen.empty()) {
    std::ranges::remove_copy_if(kScenarios, std::back_inserter(chosen), &Scenario::slow);
  }
  return run_on_server({.settings = {{"fsync", "on"}}}, [&](const Server& server) {
    return measure(server, chosen, argument(1),
                   {.rows = argument(2), .writes_per_second = argument(3)});
  });
}
