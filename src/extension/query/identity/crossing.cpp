#include "extension/query/identity/crossing.h"

#include <span>

#include "extension/catalog/lookup.h"
#include "extension/pg/scope.h"
#include "extension/pg/version.h"
#include "extension/query/identity/callbacks.h"
#include "extension/query/identity/current_of.h"
#include "extension/query/identity/update_triggers.h"

extern "C" {
#include "access/tableam.h"
#include "access/tupconvert.h"
#include "executor/execPartition.h"
#include "executor/executor.h"
#include "utils/fmgroids.h"
#include "utils/partcache.h"
}

namespace cleave::extension {
namespace {

class Crossings {
 public:
  explicit Crossings(ModifyTableState* write)
      : write_(write),
        query_(write->ps.state),
        plan_(write->ps.plan),
        operation_(write->operation),
        capture_(write->mt_transition_capture),
        update_plan_(*castNode(ModifyTable, plan_)) {
    update_plan_.onConflictAction = ONCONFLICT_NONE;
    RowAction watch_its_shard;
    if (operation_ == CMD_INSERT) {
      watch_its_shard = [this](TupleTableSlot* row) { watch(*shard_for(row)); };
    } else {
      for (ResultRelInfo& shard : std::span(write->resultRelInfo, write->mt_nrels)) watch(shard);
    }
    around_each_row(
        outerPlanState(write), [this] { end_row(); }, watch_its_shard);
  }

 private:
  // What a shard shows the server while a row arrives in it.
  struct Arrival {
    TriggerList triggers;
    Oid table;
  };

  // The server tests a row against its shard's bound right before it moves it.
  void watch(ResultRelInfo& shard) {
    const auto [bound, is_new] = bounds_.try_emplace(&shard);
    if (!is_new) return;
    shard.ri_PartitionCheckExpr =
        as_check(query_, [this, &shard, &test = bound->second](ExprContext* row) {
          return stays_in(shard, test, row);
        });
    // After a concurrent change, MERGE may turn to another action for the same row.
    for (MergeActionState* action : nodes_of<MergeActionState>(pg_call(merge_actions_of, &shard))) {
      action->mas_whenqual = as_qual(query_, [this, when = action->mas_whenqual](ExprContext* row) {
        end_crossing();
        return pg_call(ExecQual, when, row);
      });
    }
  }

  bool stays_in(ResultRelInfo& shard, ExprState*& bound, ExprContext* context) {
    end_crossing();
    if (bound == nullptr) {
      const AllocateIn for_query(query_->es_query_cxt);
      bound = pg_call(ExecPrepareCheck, pg_call(RelationGetPartitionQual, shard.ri_RelationDesc),
                      query_);
    }
    if (pg_call(ExecCheck, bound, context)) return true;
    TupleTableSlot* row = context->ecxt_scantuple;
    ResultRelInfo& to = *shard_for(as_row_of_table(shard, row));
    const Oid table = arrival_in(to).table;
    if (table != InvalidOid && table == arrival_in(shard).table) begin_crossing(shard, to, row);
    return false;
  }

  // The server would set up the slot and the routing when the first row crosses, and now finds it
  // done.
  TupleTableSlot* as_row_of_table(ResultRelInfo& shard, TupleTableSlot* row) const {
    const AllocateIn for_query(query_->es_query_cxt);
    return pg_call([&] {
      Relation table = write_->rootResultRelInfo->ri_RelationDesc;
      if (write_->mt_partition_tuple_routing == nullptr) {
        write_->mt_partition_tuple_routing = ExecSetupPartitionTupleRouting(query_, table);
      }
      if (write_->mt_root_tuple_slot == nullptr) {
        write_->mt_root_tuple_slot = table_slot_create(table, nullptr);
      }
      const TupleConversionMap* map = ExecGetChildToRootMap(&shard);
      return map != nullptr ? execute_attr_map_slot(map->attrMap, row, write_->mt_root_tuple_slot)
                            : row;
    });
  }

  ResultRelInfo* shard_for(TupleTableSlot* row) const {
    return pg_call(ExecFindPartition, write_, write_->rootResultRelInfo,
                   write_->mt_partition_tuple_routing, row, query_);
  }

  Arrival& arrival_in(const ResultRelInfo& shard) {
    const auto [entry, is_new] = arrivals_.try_emplace(&shard);
    Arrival& arrival = entry->second;
    if (!is_new) return arrival;
    const std::optional<Shard> known = find_shard(shard.ri_RelationDesc->rd_id);
    arrival.table = known ? known->table : InvalidOid;
    // Only the server knows which deferrable keys the new row has left in doubt.
    for (const Trigger& trigger : triggers_in(shard.ri_TrigDesc)) {
      if (trigger.tgfoid == F_UNIQUE_KEY_RECHECK) arrival.triggers.add(trigger);
    }
    arrival.triggers.add_action(query_, TRIGGER_TYPE_INSERT,
                                [this](TupleTableSlot* row) { arrived(row); });
    return arrival;
  }

  void begin_crossing(ResultRelInfo& from, ResultRelInfo& to, TupleTableSlot* row) {
    // A BEFORE trigger has locked the row, and may have found a later version.
    const bool is_locked = from.ri_TrigDesc != nullptr && from.ri_TrigDesc->trig_update_before_row;
    TupleTableSlot* found =
        operation_ == CMD_INSERT ? from.ri_onConflict->oc_Existing : from.ri_oldTupleSlot;
    crossing_ = Crossing{.from = &from,
                         .to = &to,
                         .from_triggers = from.ri_TrigDesc,
                         .to_triggers = to.ri_TrigDesc,
                         .old_row = is_locked ? from.ri_TrigOldSlot : found,
                         .new_row = row};
    to_conditions_ = to.ri_TrigWhenExprs;
    from.ri_TrigDesc = nullptr;
    arrival_in(to).triggers.show_in(to);
    write_->mt_transition_capture = nullptr;
    // The server refuses to move a row for ON CONFLICT, and would check it as a new one.
    write_->ps.plan = &update_plan_.plan;
    if (operation_ == CMD_INSERT) write_->operation = CMD_UPDATE;
  }

  void end_crossing() {
    if (!crossing_) return;
    crossing_->from->ri_TrigDesc = crossing_->from_triggers;
    crossing_->to->ri_TrigDesc = crossing_->to_triggers;
    crossing_->to->ri_TrigWhenExprs = to_conditions_;
    write_->mt_transition_capture = capture_;
    write_->ps.plan = plan_;
    write_->operation = operation_;
    crossing_.reset();
  }

  void end_row() {
    end_crossing();
    // The server would capture the row that a MERGE inserted in place of the next that it updates.
    if (capture_ != nullptr) capture_->tcs_original_insert_tuple = nullptr;
  }

  void arrived(TupleTableSlot* stored) {
    // With RETURNING, the executor reads this again before it asks for the next row.
    write_->operation = operation_;
    Crossing& crossing = crossing_.value();
    crossing.stored_row = stored;
    ItemPointerData old_place = crossing.old_row->tts_tid;
    note_crossing({crossing.from->ri_RelationDesc->rd_id, old_place},
                  {crossing.to->ri_RelationDesc->rd_id, stored->tts_tid}, query_->es_output_cid);
    if (TransitionCaptureState* updated =
            operation_ == CMD_INSERT ? write_->mt_oc_transition_capture : capture_) {
      updated->tcs_original_insert_tuple = nullptr;
      pg_call(ExecARUpdateTriggers, query_, crossing.from, nullptr, nullptr, &old_place, nullptr,
              crossing.new_row, NIL, updated, false);
    }
    const Oid table = arrival_in(*crossing.to).table;
    tables_.try_emplace(table, write_, table).first->second.queue_for(crossing);
  }

  ModifyTableState* write_;
  EState* query_;
  Plan* plan_;
  CmdType operation_;
  TransitionCaptureState* capture_;
  ModifyTable update_plan_;
  std::map<const ResultRelInfo*, ExprState*> bounds_;
  std::map<const ResultRelInfo*, Arrival> arrivals_;
  std::map<Oid, UpdateTriggers> tables_;
  std::optional<Crossing> crossing_;
  ExprState** to_conditions_ = nullptr;
};

// Otherwise the server's own way of moving a row shows no difference.
bool needs_watching(const ModifyTableState& write) {
  if (write.operation == CMD_INSERT) return true;
  // With every shard pruned, the table itself is the only target.
  return write.resultRelInfo != write.rootResultRelInfo &&
         (write.mt_transition_capture != nullptr || has_had_cursor() ||
          std::ranges::any_of(std::span(write.resultRelInfo, write.mt_nrels),
                              &ResultRelInfo::ri_TrigDesc));
}

}  // namespace

void watch_crossings(ModifyTableState* write) {
  if (needs_watching(*write)) make_owned_by<Crossings>(write->ps.state->es_query_cxt, write);
}

}  // namespace cleave::extension
