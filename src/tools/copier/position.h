#pragma once

// How far a target has followed one node. A slot is confirmed only as far as the target has stored,
// so a slot that is further along shows that the target has lost changes.

#include "tools/copier/task.h"

namespace cleave::copier {

Sql store_position(const Task& task, NodeId node, Lsn position);

struct Position {
  Lsn stored;
  // Not for a task of format 1, nor for a node that joined after the copy and has none yet.
  bool bounds_slot = false;
};

Position read_position(const Task& task, NodeId node, Session& target);

}  // namespace cleave::copier
