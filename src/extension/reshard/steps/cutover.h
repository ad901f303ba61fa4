#pragma once

// A job's cutover, as the backend that performs it sees it: rehearse, then in one transaction
// lock, let the driver apply the last changes, and swap.

#include "core/base/clock.h"
#include "extension/reshard/record/plan.h"

namespace cleave::extension {

// Does the checks beforehand. They are repeated under the locks only if a table changed since.
void rehearse_cutover(JobId job);

// Empty once all is locked; otherwise the relation that was in use, and the caller must roll back.
// The relations in `first` are locked before the others.
std::optional<Oid> lock_for_cutover(JobId job, Milliseconds timeout, const std::vector<Oid>& first);

void swap_for_job(JobId job);
// Its last part, on this node and on the workers.
void put_targets_in_place(JobId job, const Plan& plan);

// From the first lock request to the commit, for this backend's last cutover.
Duration last_pause();

}  // namespace cleave::extension
