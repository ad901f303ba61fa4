#pragma once

#include "bench/clients.h"

namespace cleave::test {

struct StateChange {
  Deadline at;
  std::string state;
};

// An SVG of the longest write in each instant, with a line where the job entered each state.
std::string latency_plot(std::string_view title, std::span<const Call> writes,
                         std::span<const StateChange> states);

}  // namespace cleave::test
