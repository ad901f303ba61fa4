#pragma once

#include <optional>
#include <string>
#include <vector>

namespace cleave::test {

// An upper bound for a figure's median: in the figure's unit, or as a multiple of its reference.
struct Target {
  double limit;
  bool relative = false;
};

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
