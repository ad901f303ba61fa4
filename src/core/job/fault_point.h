#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace cleave::job {

// The boundaries between a job's steps, in order. A test can have a process wait at one, and then
// do its worst. A transaction is `written` before its commit begins, `prepared` when workers have
// voted, and `decided` when the coordinator has committed and they have not.
enum class FaultPoint : std::uint8_t {
  started,
  sources_prepared,
  targets_created,
  slot_created,
  snapshot_kept,
  chunk_written,
  chunk_prepared,
  chunk_decided,
  rows_copied,
  index_built,
  indexes_built,
  batch_written,
  batch_prepared,
  batch_decided,
  caught_up,
  verifying,
  locked,
  drained,
  swap_written,
  swap_prepared,
  swap_decided,
  cut_over,
  slots_dropped,
  scratch_dropped,
};

inline constexpr std::array<std::string_view, 24> kFaultPointNames{
    "started",       "sources_prepared", "targets_created", "slot_created",   "snapshot_kept",
    "chunk_written", "chunk_prepared",   "chunk_decided",   "rows_copied",    "index_built",
    "indexes_built", "batch_written",    "batch_prepared",  "batch_decided",  "caught_up",
    "verifying",     "locked",           "drained",         "swap_written",   "swap_prepared",
    "swap_decided",  "cut_over",         "slots_dropped",   "scratch_dropped"};
static_assert(kFaultPointNames.size() == static_cast<std::size_t>(FaultPoint::scratch_dropped) + 1);

}  // namespace cleave::job
