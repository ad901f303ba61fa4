#pragma once

#include <span>

#include "extension/query/identity/callbacks.h"

extern "C" {
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "nodes/execnodes.h"
}

namespace cleave::extension {

std::span<Trigger> triggers_in(const TriggerDesc* all);

// AFTER ROW triggers to show the server in place of a relation's own.
class TriggerList {
 public:
  void add(const Trigger& trigger);
  // In the trigger's turn, and if it is enabled, the action runs instead of the trigger being
  // queued. It is given the new row.
  void add_instead(EState* query, Trigger trigger, RowAction action);
  // `event` is TRIGGER_TYPE_INSERT or TRIGGER_TYPE_UPDATE.
  void add_action(EState* query, std::int16_t event, RowAction action);

  void show_in(ResultRelInfo& relation);

 private:
  std::vector<Trigger> triggers_;
  std::vector<ExprState*> conditions_;
  TriggerDesc summary_{};
};

// A row on its way from one shard to another.
struct Crossing {
  ResultRelInfo* from;
  ResultRelInfo* to;
  TriggerDesc* from_triggers;
  TriggerDesc* to_triggers;
  // These two have the columns of `from`.
  TupleTableSlot* old_row;
  TupleTableSlot* new_row;
  // The new row as it was stored in `to`.
  TupleTableSlot* stored_row = nullptr;
};

// Queues a table's AFTER UPDATE row triggers, in their order, for rows that cross between its
// shards. The server has a kind of event for that, with a place in each of two partitions, which
// it uses for the actions of foreign keys.
class UpdateTriggers {
 public:
  UpdateTriggers(ModifyTableState* write, Oid table);
  UpdateTriggers(const UpdateTriggers&) = delete;
  UpdateTriggers& operator=(const UpdateTriggers&) = delete;

  void queue_for(const Crossing& crossing);

 private:
  ResultRelInfo* as_partition(const ResultRelInfo& shard);
  void queue_check(Oid foreign_key) const;

  EState* query_;
  Oid id_;
  ResultRelInfo table_{};
  TriggerList triggers_;
  bool has_triggers_ = false;
  std::map<const ResultRelInfo*, ResultRelInfo> shards_;
  // The table as the server is shown it.
  RelationData relation_{};
  FormData_pg_class form_{};
  const Crossing* crossing_ = nullptr;
};

}  // namespace cleave::extension
