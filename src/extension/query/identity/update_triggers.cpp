#include "extension/query/identity/update_triggers.h"

#include "extension/pg/scope.h"
#include "extension/pg/system_row.h"
#include "extension/pg/version.h"

extern "C" {
#include "catalog/pg_constraint.h"
#include "executor/executor.h"
}

namespace cleave::extension {
namespace {

bool is_after_row(const Trigger& trigger, std::int16_t event) {
  return TRIGGER_TYPE_MATCHES(trigger.tgtype, TRIGGER_TYPE_ROW, TRIGGER_TYPE_AFTER, event);
}

bool checks_foreign_key(const Trigger& trigger) {
  return RI_FKey_trigger_type(trigger.tgfoid) == RI_TRIGGER_FK;
}

// A shard's trigger that checks a foreign key of its table.
Trigger* check_of(Oid foreign_key, const TriggerDesc* in_shard, std::int16_t event) {
  for (Trigger& trigger : triggers_in(in_shard)) {
    if (checks_foreign_key(trigger) && is_after_row(trigger, event) &&
        constraint_row(trigger.tgconstraint).as<FormData_pg_constraint>().conparentid ==
            foreign_key) {
      return &trigger;
    }
  }
  throw Error(sqlstate::kInternal, "a shard lacks a foreign key of its table");
}

}  // namespace

std::span<Trigger> triggers_in(const TriggerDesc* all) {
  return all != nullptr ? std::span(all->triggers, all->numtriggers) : std::span<Trigger>{};
}

void TriggerList::add(const Trigger& trigger) {
  triggers_.push_back(trigger);
  conditions_.push_back(nullptr);
}

// The action is the trigger's WHEN, which never holds.
void TriggerList::add_instead(EState* query, Trigger trigger, RowAction action) {
  static char unused_text = '\0';
  trigger.tgqual = &unused_text;
  add(trigger);
  conditions_.back() = as_qual(query, [action = std::move(action)](ExprContext* rows) {
    action(rows->ecxt_outertuple);
    return false;
  });
}

void TriggerList::add_action(EState* query, std::int16_t event, RowAction action) {
  Trigger trigger{};
  trigger.tgtype = static_cast<std::int16_t>(TRIGGER_TYPE_ROW | TRIGGER_TYPE_AFTER | event);
  trigger.tgenabled = TRIGGER_FIRES_ALWAYS;
  add_instead(query, trigger, std::move(action));
}

void TriggerList::show_in(ResultRelInfo& relation) {
  summary_.triggers = triggers_.data();
  summary_.numtriggers = static_cast<int>(triggers_.size());
  summary_.trig_insert_after_row = summary_.trig_update_after_row = true;
  relation.ri_TrigDesc = &summary_;
  relation.ri_TrigWhenExprs = conditions_.data();
}

UpdateTriggers::UpdateTriggers(ModifyTableState* write, Oid table)
    : query_(write->ps.state), id_(table) {
  const OpenRelation relation(table, NoLock);
  const AllocateIn for_query(query_->es_query_cxt);
  pg_call(InitResultRelInfo, &table_, relation.get(), 0, write->rootResultRelInfo, 0);
  pg_call(map_columns_from_root, &table_);
  // The server makes that kind of event only for a partitioned table, and then passes over the
  // user's triggers of one. So the table stops looking partitioned once the event is made.
  triggers_.add_action(query_, TRIGGER_TYPE_UPDATE,
                       [this](TupleTableSlot*) { form_.relkind = RELKIND_RELATION; });
  for (const Trigger& trigger : triggers_in(table_.ri_TrigDesc)) {
    if (!is_after_row(trigger, TRIGGER_TYPE_UPDATE)) continue;
    has_triggers_ = true;
    if (checks_foreign_key(trigger)) {
      triggers_.add_instead(query_, trigger, [this, key = trigger.tgconstraint](TupleTableSlot*) {
        queue_check(key);
      });
    } else {
      triggers_.add(trigger);
    }
  }
  triggers_.show_in(table_);
}

void UpdateTriggers::queue_for(const Crossing& crossing) {
  if (!has_triggers_) return;
  const OpenRelation table(id_, NoLock);
  relation_ = *table.get();
  form_ = *table->rd_rel;
  relation_.rd_rel = &form_;
  table_.ri_RelationDesc = &relation_;
  crossing_ = &crossing;
  ItemPointerData old_place = crossing.old_row->tts_tid;
  pg_call(ExecARUpdateTriggers, query_, &table_, as_partition(*crossing.from),
          as_partition(*crossing.to), &old_place, nullptr, crossing.stored_row, NIL, nullptr, true);
}

// The statement's own view of a shard converts its rows for the table that the statement names.
ResultRelInfo* UpdateTriggers::as_partition(const ResultRelInfo& shard) {
  const auto [entry, is_new] = shards_.try_emplace(&shard);
  if (is_new) {
    const AllocateIn for_query(query_->es_query_cxt);
    pg_call(InitResultRelInfo, &entry->second, shard.ri_RelationDesc, 0, &table_, 0);
    pg_call(ExecGetChildToRootMap, &entry->second);
  }
  return &entry->second;
}

// A check looks for its row in the relation of its trigger, so it is queued as the new shard's.
void UpdateTriggers::queue_check(Oid foreign_key) const {
  if (!pg_call(RI_FKey_fk_upd_check_required,
               check_of(foreign_key, crossing_->from_triggers, TRIGGER_TYPE_UPDATE),
               crossing_->from->ri_RelationDesc, crossing_->old_row, crossing_->new_row)) {
    return;
  }
  TriggerList check;
  check.add(*check_of(foreign_key, crossing_->to_triggers, TRIGGER_TYPE_INSERT));
  ResultRelInfo shard = *crossing_->to;
  check.show_in(shard);
  pg_call(ExecARInsertTriggers, query_, &shard, crossing_->stored_row, NIL, nullptr);
}

}  // namespace cleave::extension
