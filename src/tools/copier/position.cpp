#include "tools/copier/position.h"

namespace cleave::copier {

Sql store_position(const Task& task, NodeId node, Lsn position) {
  return sql(
      "INSERT INTO cleave_copy.position VALUES ({}, {}, {}, true)"
      " ON CONFLICT (task_id, node_id) DO UPDATE SET lsn = excluded.lsn, bounds_slot = true",
      task.id, node, position);
}

Position read_position(const Task& task, NodeId node, Session& target) {
  const Rows found = target.query(
      sql("SELECT lsn, bounds_slot FROM cleave_copy.position WHERE (task_id, node_id) = ({}, {})",
          task.id, node));
  if (found.empty()) return {};
  return {found[0].get<Lsn>(0), found[0].get<bool>(1)};
}

}  // namespace cleave::copier
