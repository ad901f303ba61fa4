#include "tools/copier/applier.h"

#include <algorithm>

#include "tools/copier/checks.h"
#include "tools/copier/faults.h"
#include "tools/copier/position.h"

namespace cleave::copier {

Applier::Applier(const Task& task, NodeId node, Session& coordinator, pq::Connection& target,
                 pq::Waiter& waiter, Lsn stored)
    : task_(task),
      node_(node),
      target_(target),
      waiter_(waiter),
      sequences_(coordinator, target, task.tables),
      postponed_(target, waiter),
      stored_(stored) {}

void Applier::describe(RelationId relation, int number, load::TargetTable table) {
  const bool waits = std::ranges::none_of(table.columns, &load::TargetTable::Column::in_key) &&
                     has_unique_index(target_, table.name);
  targets_.insert_or_assign(relation, Target{number, std::move(table), waits});
}

const Applier::Target& Applier::target_of(RelationId relation) const {
  const auto found = targets_.find(relation);
  if (found != targets_.end()) return found->second;
  throw Error(sqlstate::kWrongState, "a change after {} is to relation {}, which has no target",
              stored_.text(), relation.value())
      .with_detail("Its table may have had another name at the time.")
      .with_hint("{}", kStartOverHint);
}

void Applier::load(const std::string& batch, std::optional<Lsn> position) {
  if (!std::exchange(in_transaction_, true)) target_.execute(sql("BEGIN"));
  change::NetChangeReader reader(batch);
  for (const RelationId relation : reader.emptied()) truncate(relation);
  std::map<RelationId, std::vector<change::NetChange>> by_relation;
  while (const std::optional<change::NetChange> change = reader.next()) {
    if (change->before && change->after && change->before->relation != change->after->relation) {
      throw Error(sqlstate::kProtocolViolation, "a row has moved between two tables");
    }
    by_relation[(change->before ? change->before : change->after)->relation].push_back(*change);
  }
  const auto apply = [&](RelationId relation, const std::vector<change::NetChange>& changes) {
    const Target& target = target_of(relation);
    load::write_changes(target_, waiter_, target.table, changes);
    std::int64_t& added = added_[target.number];
    for (const change::NetChange& change : changes) {
      if (change.after) added += change.copies;
      if (change.before) added -= change.copies;
    }
  };
  for (const auto& [relation, changes] : by_relation) {
    if (target_of(relation).waits_for_commit && (!position || !postponed_.empty())) {
      postponed_.add(relation, changes);
    } else {
      apply(relation, changes);
    }
  }
  if (!position) return;
  postponed_.release(apply);
  commit(*position);
}

// A task of format 1 has not counted, and knows only what other tasks have done.
std::int64_t Applier::own_rows(int number) {
  const Sql is_table = sql("(task_id, table_number) = ({}, {})", task_.id, number);
  return target_.value<std::int64_t>(sql(
      R"(SELECT CASE WHEN counted
                THEN (SELECT coalesce(sum(rows), 0) FROM cleave_copy.chunk WHERE {}) +
                     (SELECT coalesce(sum(rows), 0) FROM cleave_copy.tally WHERE {}) + {}
                WHEN NOT had_rows AND (SELECT count(*) = 1 FROM cleave_copy.target
                                       WHERE relation = own.relation)
                THEN (SELECT count(*) FROM {}) ELSE 0 END
         FROM cleave_copy.target own WHERE {})",
      is_table, is_table, added_.contains(number) ? added_.at(number) : 0,
      task_.tables.at(number).target_rows(), is_table));
}

void Applier::truncate(RelationId relation) {
  const int number = target_of(relation).number;
  const Table& table = task_.tables.at(number);
  const Sql is_table = sql("(task_id, table_number) = ({}, {})", task_.id, number);
  target_.execute(sql("LOCK {} IN EXCLUSIVE MODE", table.target_rows()));
  const Row facts = target_.row(sql(
      "SELECT (SELECT count(*) FROM {}), coalesce(sum(rows), 0) FROM cleave_copy.chunk WHERE {}",
      table.target_rows(), is_table));
  const auto present = facts.get<std::int64_t>(0);
  const std::int64_t own = own_rows(number);
  if (present != 0 && present != own) {
    throw Error(sqlstate::kWrongState, "cannot repeat a TRUNCATE on {}", shown(table.target))
        .with_detail(
            "It has {} rows, and {} are known to be from this source, so it may have rows of its "
            "own. The changes of node {} are applied up to {}.",
            present, own, node_.value(), stored_.text())
        .with_hint(
            "Move the rows that are to stay to another table and empty this one. Run the task with "
            "--drain, and move them back.");
  }
  target_.execute(
      sql("DELETE FROM {}; DELETE FROM cleave_copy.tally WHERE {};"
          "UPDATE cleave_copy.target SET counted = true WHERE {}",
          table.target_rows(), is_table, is_table));
  added_[number] = -facts.get<std::int64_t>(1);
  postponed_.forget(relation);
}

void Applier::commit(Lsn position) {
  std::set<int> changed;
  std::vector<Sql> tallies;
  for (const auto& [number, rows] : std::exchange(added_, {})) {
    changed.insert(number);
    if (rows != 0) tallies.push_back(sql("({}, {}, {}, {})", task_.id, number, node_, rows));
  }
  if (!tallies.empty()) {
    target_.execute(
        sql("INSERT INTO cleave_copy.tally VALUES {} ON CONFLICT (task_id, table_number, node_id)"
            " DO UPDATE SET rows = tally.rows + excluded.rows",
            tallies));
  }
  sequences_.keep_ahead(changed);
  maybe_inject_fault(task_.options);
  target_.execute(sql("{}; COMMIT", store_position(task_, node_, position)));
  in_transaction_ = false;
  stored_ = position;
}

void Applier::pass(Lsn position) {
  if (node_ == kCoordinator) sequences_.keep_ahead();
  if (position <= stored_) return;
  target_.execute(store_position(task_, node_, position));
  stored_ = position;
}

}  // namespace cleave::copier
