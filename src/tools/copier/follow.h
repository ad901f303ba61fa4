#pragma once

#include "tools/copier/task.h"

namespace cleave::copier {

// Applies the changes of every node of the source. Returns only from a drain.
// A node that another process follows is left to it, and taken over when that one ends.
void follow(const Task& task, pq::Waiter& waiter);

}  // namespace cleave::copier
