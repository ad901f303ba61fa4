#pragma once

// One seed: a schema, and the scenes that are played on it.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "extension/query/differential/comparison.h"

namespace cleave::test::differential {

// What the plain side made of the generated statements.
struct Counts {
  long statements = 0;
  long failed = 0;
  // Queries and writes that succeeded, and those of them that returned or wrote a row.
  long about_rows = 0;
  long with_rows = 0;
  long reshapes = 0;
  long refusals = 0;
  // By the first word of the command tag, or by SQLSTATE.
  std::map<std::string, long> outcomes;

  std::string text() const;
};

struct Verdict {
  std::vector<std::string> differences;
  // Replays the seed in psql, and says how.
  std::string script;
  std::string logs;
};

Verdict run_trial(const Servers& servers, std::uint32_t seed, int scenes, Counts& counts);

}  // namespace cleave::test::differential
