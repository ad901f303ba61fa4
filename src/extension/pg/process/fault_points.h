#pragma once

// Lets a test stop a job between two steps. One point at a time is armed on a server, for the
// database that armed it, and the first process that comes by waits there.

#include <optional>

#include "core/base/ids.h"
#include "core/job/fault_point.h"

namespace cleave::extension {

// Also lets go of the process that waits. Empty arms none.
void arm_fault_point(std::optional<job::FaultPoint> point);
std::optional<ProcessId> process_at_fault_point();

void reach(job::FaultPoint point);

// For a point that is named `written`. The next two belong to the current transaction's commit.
void reach_before_commit(job::FaultPoint written);
enum class CommitStage : std::uint8_t { prepared = 1, decided };
void reach(CommitStage stage);

}  // namespace cleave::extension
