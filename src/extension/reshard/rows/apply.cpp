#include "extension/reshard/rows/apply.h"

#include "core/change/net_change.h"
#include "extension/pg/names.h"
#include "extension/pg/spi.h"
#include "extension/pg/system_row.h"
#include "extension/reshard/rows/row_index.h"
#include "extension/reshard/rows/target_writer.h"

extern "C" {
#include "catalog/pg_authid.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

// Each open target holds locks and buffer pins. Changes come sorted by target, so few are needed.
constexpr std::size_t kMostOpenTargets = 16;

struct Destination {
  const PlannedTable* table;
  const Target* target;
  Oid lookup = InvalidOid;
};

class Applier {
 public:
  Applier(const Plan& plan, Encoding encoding) : encoding_(encoding) {
    for (const PlannedTable& table : plan) {
      for (const Target& target : table.targets) {
        if (target.relation == InvalidOid || !is_here(target.node)) continue;
        destinations_[encoding == Encoding::portable ? portable_id(target).value()
                                                     : target.relation] = {&table, &target};
      }
    }
  }

  void apply(std::string_view batch) {
    change::NetChangeReader changes(batch);
    for (const RelationId relation : changes.emptied()) empty(destination(relation));
    prepare_lookups(changes);

    begin();
    while (const std::optional<change::NetChange> change = changes.next()) {
      check_for_interrupts();
      apply(*change);
    }
    end();
  }

  std::string read(const change::Place& key) {
    Destination& place = destination(key.relation);
    place.lookup = lookup_index(*place.table, *place.target, encoding_);
    begin();
    act_for(*place.table);
    writer(key.relation).find(key.tuple);
    std::string row = writer(key.relation).found_row();
    end();
    return row;
  }

 private:
  void begin() {
    next_command();
    snapshot_ = pg_call([] { return RegisterSnapshot(GetLatestSnapshot()); });
  }

  void end() {
    close_writers();
    pg_call(UnregisterSnapshot, snapshot_);
  }

  Destination& destination(RelationId relation) {
    const auto found = destinations_.find(relation.value());
    if (found == destinations_.end()) {
      throw Error(sqlstate::kInternal, "relation {} is no target of the job", relation.value());
    }
    return found->second;
  }

  // The server rebuilds the indexes as their owner.
  static void empty(const Destination& place) {
    const ActAs superuser(BOOTSTRAP_SUPERUSERID, place.table->search_path);
    run_ddl(sql("TRUNCATE ONLY {}", qualified_name(place.target->relation)));
  }

  // Before any target is open, because this may build an index.
  void prepare_lookups(change::NetChangeReader changes) {
    while (const std::optional<change::NetChange> change = changes.next()) {
      Destination& place = destination((change->before ? change->before : change->after)->relation);
      if (place.lookup == InvalidOid && (change->before || !place.table->key_columns.empty())) {
        place.lookup = lookup_index(*place.table, *place.target, encoding_);
      }
    }
  }

  TargetWriter& writer(RelationId relation) {
    const auto open = writers_.find(relation);
    if (open != writers_.end()) return open->second;
    const Destination& place = destination(relation);
    const AllocateIn with_writers(writer_arena_);
    return writers_
        .try_emplace(relation, place.target->relation, place.lookup,
                     !place.table->key_columns.empty(), encoding_, snapshot_)
        .first->second;
  }

  void close_writers() {
    for (auto& [relation, open] : writers_) open.close();
    writers_.clear();
    writer_arena_.reset();
  }

  void act_for(const PlannedTable& table) {
    if (&table == acting_for_) return;
    owner_.reset();
    owner_.emplace(relation_owner(table.table), table.search_path);
    acting_for_ = &table;
  }

  void apply(const change::NetChange& change) {
    const auto& [before, after, copies] = change;
    act_for(*destination((before ? before : after)->relation).table);
    if (writers_.size() >= kMostOpenTargets) close_writers();
    TargetWriter* from = before ? &writer(before->relation) : nullptr;
    TargetWriter* to = after ? &writer(after->relation) : nullptr;

    const AllocateIn for_change(change_arena_);
    if (from == nullptr) {
      for (std::uint32_t copy = 0; copy < copies; ++copy) {
        to->insert_new(after->tuple);
        change_arena_.reset();
      }
      return;
    }
    from->find(before->tuple);
    if (to == from) {
      from->update_found(after->tuple);
    } else {
      if (to != nullptr) to->insert_moved(after->tuple, *from);
      from->erase_found();
    }
    for (std::uint32_t copy = 1; copy < copies; ++copy) {
      from->find_twin();
      from->erase_found();
    }
    change_arena_.reset();
  }

  Encoding encoding_;
  std::unordered_map<Oid, Destination> destinations_;
  Snapshot snapshot_ = nullptr;
  Arena writer_arena_;
  Arena change_arena_;
  std::map<RelationId, TargetWriter> writers_;
  const PlannedTable* acting_for_ = nullptr;
  std::optional<ActAs> owner_;
};

}  // namespace

void apply_batch(const Plan& plan, std::string_view batch, Encoding encoding) {
  Applier(plan, encoding).apply(batch);
}

std::string read_target_row(const Plan& plan, const change::Place& key) {
  return Applier(plan, Encoding::portable).read(key);
}

}  // namespace cleave::extension
