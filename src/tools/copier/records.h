#pragma once

// The schema cleave_copy, and the advisory locks that go with it.

#include "tools/copier/task.h"

namespace cleave::copier {

// Creates the schema if it is missing, updates an earlier format and throws at a later. Keeps other
// processes from doing the same until the open transaction ends.
void lock_records(Session& target);

// A statement after which no other process sets a sequence until the transaction ends.
Sql lock_sequences();

// An advisory lock of a session, which the server gives up when its holder dies.
class Lease {
 public:
  // Every connection of a running task shares it.
  static Lease presence(TaskId task) { return {task, 0}; }
  // The right to take snapshots, plan, clean and finish.
  static Lease steward(TaskId task) { return {task, -1}; }
  // The right to be one of the task's threads.
  static Lease seat(TaskId task, int number) { return {task, -2 - number}; }
  static Lease follower(TaskId task, NodeId node) { return {task, -1000 - node.value()}; }
  static Lease chunk(TaskId task, ChunkId chunk) { return {task, chunk.value()}; }

  void take(Session& target) const;
  void share(Session& target) const;
  bool try_take(Session& target) const;
  void release(Session& target) const;

 private:
  Lease(TaskId task, std::int32_t number);

  Sql key_;
};

}  // namespace cleave::copier
