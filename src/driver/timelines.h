#pragma once

// A promoted standby may lack the last of what a job did on its primary, and nothing else tells:
// a node that only receives rows has no slot to lose. So a copy counts only on the timelines on
// which it began. pg_upgrade begins a new one too.

#include "driver/run.h"

namespace cleave::driver {

// Call before the copy makes anything.
void record_timelines(Run& run);

// Makes the job start over if a node has left its timeline. The answer holds for as long as the
// run's session on that node lasts.
void require_same_timelines(Run& run);

}  // namespace cleave::driver
