#pragma once

#include <string>
#include <vector>

#include "tools/copier/options.h"
#include "tools/copier/table.h"
#include "tools/stream/source.h"

namespace cleave::copier {

using TaskId = Id<struct TaskTag, std::int32_t>;
using ChunkId = Id<struct ChunkTag, std::int32_t>;
// Counts the snapshots of the source that a task has had.
using Pass = Id<struct PassTag, std::int32_t>;

inline constexpr std::string_view kStartOverHint =
    "Remove the task with --drop, drop or empty its targets, and run it again.";

// What all processes of a task agree on. Its progress is in the target's schema cleave_copy.
struct Task {
  // With the encoding of the task's sessions in both addresses.
  Options options;
  TaskId id;
  std::string name;
  // A table's number in the records is its place here.
  std::vector<Table> tables;
  // The name of the slots and the publication, if the task follows changes.
  std::optional<std::string> slot;
  // Whether the role may turn triggers off. If not, the targets have none.
  bool silences_triggers = false;

  stream::Nodes source_nodes(Session& coordinator) const;
  pq::Connection connect_to_target(pq::Waiter& waiter) const;
};

// Finds the task, or records it and creates the missing targets. Throws, with nothing changed,
// when the tables cannot be copied.
Task open_task(const Options& options, pq::Waiter& waiter);

// Removes the task's record, slots and publication. The copied rows stay.
void drop_task(const Options& options, pq::Waiter& waiter);

}  // namespace cleave::copier
