#pragma once

#include "extension/pg/steps.h"

namespace cleave::extension {

void define_dump_setting();

// By these steps a session of pg_dump includes the insert queue.
void follow_dump(Statement& statement);
PlannedStmt* follow_dump_planning(Planning planning);
void end_dump();

}  // namespace cleave::extension
