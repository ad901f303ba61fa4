#include "extension/reshard/steps/triggers.h"

#include <span>

#include "extension/pg/system_row.h"
#include "extension/pg/version.h"
#include "extension/reshard/record/shard_names.h"

extern "C" {
#include "access/attmap.h"
#include "catalog/dependency.h"
#include "catalog/partition.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

enum class End : std::uint8_t { referencing, referenced };

// A foreign key as it applies to one shard at one of its ends.
struct KeyPart {
  Oid constraint;
  Oid index;
};

class Cloner {
 public:
  Cloner(Oid table, const Target& shard)
      : table_(table, NoLock), shard_(shard.relation, ShareRowExclusiveLock), id_(shard.id) {}

  void clone_all() {
    if (table_->trigdesc == nullptr) return;
    numbers_ = pg_call(numbers_by_name, shard_->rd_att, table_->rd_att);
    const TriggerDesc* triggers = pg_call(CopyTriggerDesc, table_->trigdesc);
    // In the order of their names, which is the order in which they fire.
    for (const Trigger& trigger : std::span(triggers->triggers, triggers->numtriggers)) {
      const int role = pg_call(RI_FKey_trigger_type, trigger.tgfoid);
      if (!TRIGGER_FOR_ROW(trigger.tgtype)) continue;
      if (!trigger.tgisinternal) {
        clone(trigger, trigger.tgname, {InvalidOid, InvalidOid});
      } else if (role == RI_TRIGGER_FK) {
        clone(trigger, "RI_ConstraintTrigger_c", part_of(trigger.tgconstraint, End::referencing));
      } else if (role == RI_TRIGGER_PK) {
        clone(trigger, "RI_ConstraintTrigger_a", part_of(trigger.tgconstraint, End::referenced));
      }
    }
  }

 private:
  void clone(const Trigger& trigger, const char* name, KeyPart part) const {
    pg_call([&] {
      CreateTrigStmt* statement = makeNode(CreateTrigStmt);
      statement->trigname = pstrdup(name);
      statement->row = true;
      statement->timing = trigger.tgtype & TRIGGER_TYPE_TIMING_MASK;
      statement->events = trigger.tgtype & TRIGGER_TYPE_EVENT_MASK;
      statement->isconstraint = trigger.tgconstraint != InvalidOid;
      statement->deferrable = trigger.tgdeferrable;
      statement->initdeferred = trigger.tginitdeferred;
      for (char* argument : std::span(trigger.tgargs, trigger.tgnargs)) {
        statement->args = lappend(statement->args, makeString(argument));
      }
      for (const AttrNumber column : std::span(trigger.tgattr, trigger.tgnattr)) {
        statement->columns =
            lappend(statement->columns, makeString(get_attname(table_->rd_id, column, false)));
      }
      auto* condition = static_cast<List*>(trigger.tgqual ? stringToNode(trigger.tgqual) : nullptr);
      for (const int row : {PRS2_OLD_VARNO, PRS2_NEW_VARNO}) {
        condition = map_partition_varattnos(condition, row, shard_.get(), table_.get());
      }
      CreateTriggerFiringOn(statement, nullptr, shard_->rd_id, trigger.tgconstrrelid,
                            part.constraint, part.index, trigger.tgfoid, trigger.tgoid,
                            reinterpret_cast<Node*>(condition), trigger.tgisinternal,
                            /*in_partition=*/!trigger.tgisinternal, trigger.tgenabled);
    });
    next_command();
  }

  KeyPart part_of(Oid constraint, End end) {
    const auto [entry, is_new] = parts_.try_emplace({constraint, end});
    if (is_new) entry->second = create_part(constraint_row(constraint), end);
    return entry->second;
  }

  void renumber(std::span<AttrNumber> columns, int count) const {
    for (AttrNumber& column : columns.first(count)) column = numbers_->attnums[column - 1];
  }

  KeyPart create_part(const SystemRow& whole, End end) const {
    FormData_pg_constraint& key = whole.as<FormData_pg_constraint>();
    ConstraintColumns columns;
    auto& [to_foreign, to_primary, within_foreign] = columns.operators;
    pg_call(DeconstructFkConstraintRow, whole.tuple(), &columns.count, columns.own.data(),
            columns.referenced.data(), to_foreign.data(), to_primary.data(), within_foreign.data(),
            &columns.set_on_delete_count, columns.set_on_delete.data());
    columns.foreign_count = columns.count;
    std::string name = NameStr(key.conname);
    if (end == End::referencing) {
      key.conrelid = shard_->rd_id;
      key.connamespace = shard_->rd_rel->relnamespace;
      renumber(columns.own, columns.count);
      renumber(columns.set_on_delete, columns.set_on_delete_count);
    } else {
      key.confrelid = shard_->rd_id;
      key.conindid = index_in_shard(key.conindid, id_);
      renumber(columns.referenced, columns.count);
    }
    while (pg_call(ConstraintNameIsUsed, CONSTRAINT_RELATION, key.conrelid, name.c_str())) {
      name = name_in_shard(name, id_);
    }
    const Oid part = pg_call(store_inherited, key, name.c_str(), key.oid, columns);
    tie(part, key.oid, end);
    pg_call(CacheInvalidateRelcacheByRelid, key.conrelid);
    next_command();
    return {part, key.conindid};
  }

  void tie(Oid part, Oid whole, End end) const {
    const auto depend = [&](ObjectAddress on, DependencyType type) {
      const ObjectAddress self = address_of(ConstraintRelationId, part);
      pg_call(recordDependencyOn, &self, &on, type);
    };
    if (end == End::referenced) {
      depend(address_of(ConstraintRelationId, whole), DEPENDENCY_INTERNAL);
    } else {
      depend(address_of(ConstraintRelationId, whole), DEPENDENCY_PARTITION_PRI);
      depend(address_of(RelationRelationId, shard_->rd_id), DEPENDENCY_PARTITION_SEC);
    }
  }

  OpenRelation table_;
  OpenRelation shard_;
  ShardId id_;
  // For each of the table's columns, its number in the shard.
  AttrMap* numbers_ = nullptr;
  std::map<std::pair<Oid, End>, KeyPart> parts_;
};

}  // namespace

void clone_row_triggers(Oid table, const Target& shard) { Cloner(table, shard).clone_all(); }

}  // namespace cleave::extension
