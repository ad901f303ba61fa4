#pragma once

// What one thread does for all, while it holds the steward's lease. Each step can run again.

#include "tools/copier/source_view.h"

namespace cleave::copier {

// Ends the pass and takes a new snapshot. Finished chunks that it sees unchanged are kept; a table
// with others is dirty, and is emptied. Empty when the last chunk was finished meanwhile.
std::optional<SourceView> begin_pass(const Task& task, Session& target, pq::Waiter& waiter);

// Once every chunk is finished: builds indexes and constraints, and advances sequences.
void finish_copy(const Task& task, Session& target, pq::Waiter& waiter);

// Adds the indexes and constraints that are still due, and advances sequences.
void complete_targets(const Task& task, Session& target, pq::Waiter& waiter);

}  // namespace cleave::copier
