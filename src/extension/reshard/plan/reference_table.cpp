#include "extension/reshard/plan/reference_table.h"

#include "extension/capture/publication/copies.h"
#include "extension/catalog/lookup.h"
#include "extension/cluster/mirror/object.h"
#include "extension/cluster/mirror/stand_ins.h"
#include "extension/cluster/mirror/table.h"
#include "extension/cluster/node/nodes.h"
#include "extension/cluster/reference/changes.h"
#include "extension/cluster/reference/triggers.h"
#include "extension/cluster/request/command.h"
#include "extension/cluster/transaction/confirmations.h"
#include "extension/pg/locks.h"
#include "extension/pg/names.h"
#include "extension/pg/spi.h"
#include "extension/reshard/plan/obstacles.h"
#include "extension/reshard/record/job_row.h"

extern "C" {
#include "commands/tablecmds.h"
#include "storage/lmgr.h"
}

namespace cleave::extension {
namespace {

void create_copy(NodeId node, Oid table) {
  mirror_table(node, table, std::nullopt);
  NodeSession(node).execute(sql("SELECT cleave_internal.mark_copy({})", regclass_text(table)));
}

void lock_for_change(const Request& request, LOCKMODE mode) {
  require_owner(request, request.table);
  require_idle(request, request.table);
  lock_node_list();
  const OpenRelation table(request.table, mode);
  pg_call(CheckTableNotInUse, table.get(), "reshape");
  require_idle(request, request.table);
}

JobId record_ended_job(const Request& request) {
  const job::Record record(catalog_session(), insert_job(request));
  record.succeed();
  record.end();
  end_job_with_commit(record.id());
  return record.id();
}

}  // namespace

void require_copyable(Oid table, const std::string& refusal) {
  for (const Row& row : catalog_session().query(
           sql("SELECT * FROM cleave_internal.reference_obstacles({})", table))) {
    throw Error(SqlState{row.get<std::string>(0)}, "{}", refusal)
        .with_detail("{}", row.get<std::string>(1))
        .with_hint("{}", row.get<std::string>(2));
  }
}

JobId make_reference_table(const Request& request) {
  const Oid table = request.table;
  const std::string refusal =
      fmt::format("cannot make \"{}\" a reference table", relation_name(table));
  lock_for_change(request, ShareRowExclusiveLock);
  if (is_reference_table(table) || find_distributed_table(table)) {
    throw Error(sqlstate::kWrongState, "{}", refusal)
        .with_detail("It is {} already.", is_reference_table(table) ? "one" : "distributed")
        .with_hint("undistribute_table() makes it a plain table.");
  }
  require_copyable(table, refusal);
  const InternalWrites internal;
  const ActAs superuser = ActAs::superuser();
  require_mirrorable(table);
  mark_as_reference(table);
  for (const ClusterNode& node : worker_nodes()) create_copy(node.id, table);
  refill_copies(table);
  return record_ended_job(request);
}

void adopt_reference_tables() {
  constexpr Milliseconds kTurn{100};
  const std::vector<Oid> tables = reference_tables_without_triggers();
  if (tables.empty()) return;
  lock_node_list();
  std::vector<NeededLock> locks;
  locks.reserve(tables.size());
  for (const Oid table : tables) locks.push_back({table, ShareRowExclusiveLock});
  // A parallel restore may be adding a foreign key between two of them.
  while (lock_or_give_up(locks, kTurn)) check_for_interrupts();
  const InternalWrites internal;
  const ActAs superuser = ActAs::superuser();
  for (const Oid table : tables) add_reference_triggers(table);
  for (const ClusterNode& node : worker_nodes()) give_reference_tables(node.id, tables);
}

JobId unmake_reference_table(const Request& request) {
  lock_for_change(request, AccessExclusiveLock);
  if (!is_reference_table(request.table)) {
    throw request.refusal(sqlstate::kWrongState).with_detail("It is a plain table by now.");
  }
  const InternalWrites internal;
  const ActAs superuser = ActAs::superuser();
  keep_publications_still();
  for (const ClusterNode& node : worker_nodes()) {
    NodeSession(node.id).execute(
        sql("SELECT cleave_internal.drop_copies(to_regclass({}))", regclass_text(request.table)));
    republish(node.id);
  }
  forget_copies({RelationRelationId, request.table});
  unmark_as_reference(request.table);
  return record_ended_job(request);
}

std::vector<Oid> lock_reference_tables() {
  std::vector<Oid> tables = catalog_session().values<Oid>(
      sql("SELECT table_name::oid FROM cleave_internal.reference_table ORDER BY 1"));
  for (const Oid table : tables) pg_call(LockRelationOid, table, ShareLock);
  std::erase_if(tables, [](Oid table) { return !is_reference_table(table); });
  // What this transaction has changed belongs to the nodes that were there at the time.
  send_reference_changes();
  return tables;
}

void give_reference_tables(NodeId node, const std::vector<Oid>& tables) {
  const InternalWrites internal;
  const ActAs superuser = ActAs::superuser();
  for (const Oid table : tables) {
    create_copy(node, table);
    fill_copies(table, {node});
  }
}

void drop_reference_copies(NodeId node) {
  const InternalWrites internal;
  NodeSession(node).execute(sql(
      "SELECT cleave_internal.drop_copies(VARIADIC ARRAY(TABLE cleave_internal.reference_table))"));
}

}  // namespace cleave::extension
