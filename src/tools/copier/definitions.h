#pragma once

// DDL that alters a table's values, or hides changes for a time, and leaves its columns as they
// were. A slot sends nothing for it.

#include "tools/copier/task.h"

namespace cleave::copier {

// Makes the next check the first.
void forget_definitions(const Task& task, Session& target);

// Throws if there has been any since the last check that passed.
void check_definitions(const Task& task, Session& coordinator, Session& target);

}  // namespace cleave::copier
