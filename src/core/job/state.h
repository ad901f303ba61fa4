#pragma once

#include <cstdint>
#include <string_view>

namespace cleave::job {

// In the order in which a job passes through them. Every job cleans up before it ends.
enum class State : std::uint8_t {
  queued,
  copying,
  indexing,
  catching_up,
  ready,
  cutting_over,
  cleaning_up,
  done,
  failed,
  cancelled,
};

constexpr bool has_ended(State state) { return state >= State::done; }

std::string_view name_of(State state);
State state_named(std::string_view name);

}  // namespace cleave::job
