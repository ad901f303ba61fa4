#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace cleave::test {

// A bound for a figure's median: in the figure's unit, or as a multiple of its reference.
struct Target {
  double limit;
  bool relative = false;
  bool at_least = false;
};

constexpr Target at_most_times(double limit) { return {.limit = limit, .relative = true}; }
constexpr Target at_least_times(double limit) {
  return {.limit = limit, .relative = true, .at_least = true};
}

struct Pair {
  double ours;
  double theirs;
};

// The machine's speed drifts, so the two sides take turns, and the pair with the middle ratio
// counts.
Pair middle_pair(int count, const std::function<double()>& ours,
                 const std::function<double()>& theirs);

// One run's value for one row of the table, beside what it is compared with in the same run.
struct Figure {
  std::string name;
  std::string unit;
  double value;
  std::string reference_name;
  double reference;
  std::optional<Target> target{};
};

// A Markdown table with a row per name, in order of first appearance: median (lowest-highest).
std::string table_of(const std::vector<Figure>& figures);

}  // namespace cleave::test
