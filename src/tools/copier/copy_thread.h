#pragma once

#include "tools/copier/task.h"

namespace cleave::copier {

// Copies chunks whenever one of the task's seats is free, and retries what fails in passing.
// Returns when the task's copy is complete, whoever did it.
void work(const Task& task, pq::Waiter& waiter);

}  // namespace cleave::copier
