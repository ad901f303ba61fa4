#include "core/job/state.h"

#include <algorithm>
#include <array>

#include "core/base/error.h"

namespace cleave::job {
namespace {

constexpr std::array<std::string_view, 10> kNames{
    "queued",       "copying",     "indexing", "catching_up", "ready",
    "cutting_over", "cleaning_up", "done",     "failed",      "cancelled"};

}  // namespace

std::string_view name_of(State state) { return kNames.at(static_cast<std::size_t>(state)); }

State state_named(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) throw Error(sqlstate::kInternal, "unknown job state \"{}\"", name);
  return static_cast<State>(found - kNames.begin());
}

}  // namespace cleave::job
