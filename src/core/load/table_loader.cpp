#include "core/load/table_loader.h"

#include <utility>

namespace cleave::load {

TableLoader::TableLoader(pq::Connection& connection, pq::Waiter& waiter,
                         std::function<Sql(Lsn)> store)
    : connection_(connection), waiter_(waiter), store_(std::move(store)) {}

void TableLoader::describe(RelationId relation, TargetTable table) {
  tables_[relation] = std::move(table);
}

const TargetTable& TableLoader::table_of(RelationId relation) const {
  const auto found = tables_.find(relation);
  if (found != tables_.end()) return found->second;
  throw Error(sqlstate::kWrongState, "a change is to relation {}, which has no target",
              relation.value())
      .with_detail("Its table may have had another name at the time.");
}

void TableLoader::apply(const std::string& batch) {
  if (!std::exchange(in_transaction_, true)) connection_.execute(sql("BEGIN"));
  change::NetChangeReader reader(batch);
  for (const RelationId relation : reader.emptied()) {
    delete_all_rows(connection_, table_of(relation));
  }
  std::map<RelationId, std::vector<change::NetChange>> by_relation;
  while (const std::optional<change::NetChange> change = reader.next()) {
    if (change->before && change->after && change->before->relation != change->after->relation) {
      throw Error(sqlstate::kProtocolViolation, "a row has moved between two tables");
    }
    by_relation[(change->before ? change->before : change->after)->relation].push_back(*change);
  }
  for (const auto& [relation, changes] : by_relation) {
    write_changes(connection_, waiter_, table_of(relation), changes);
  }
}

void TableLoader::commit(const Sql& store_position) {
  const bool open = std::exchange(in_transaction_, false);
  connection_.execute(open ? sql("{}; COMMIT", store_position) : store_position);
}

void TableLoader::load(const std::string& batch, std::optional<Lsn> position) {
  apply(batch);
  if (position) commit(store_(*position));
}

}  // namespace cleave::load
