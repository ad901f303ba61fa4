#include "extension/queue/ddl_hook.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/catalog/scan.h"
#include "extension/catalog/statement_source.h"
#include "extension/cluster/node/nodes.h"
#include "extension/pg/inlining.h"
#include "extension/pg/names.h"
#include "extension/pg/spi.h"
#include "extension/pg/statement.h"
#include "extension/pg/subtransaction.h"
#include "extension/queue/broken_rows.h"
#include "extension/queue/concerns.h"
#include "extension/queue/courier.h"
#include "extension/queue/dumped.h"
#include "extension/queue/flush.h"
#include "extension/queue/locks.h"
#include "extension/queue/store.h"

extern "C" {
#include "catalog/partition.h"
#include "commands/extension.h"
#include "utils/inval.h"
}

namespace cleave::extension {
namespace {

int delivering_statements = 0;

class Delivering {
 public:
  Delivering() { ++delivering_statements; }
  Delivering(const Delivering&) = delete;
  Delivering& operator=(const Delivering&) = delete;
  ~Delivering() { --delivering_statements; }
};

bool has_action(const Node* tree, const std::function<bool(const AlterTableCmd*)>& matches) {
  return IsA(tree, AlterTableStmt) &&
         std::ranges::any_of(nodes_of<AlterTableCmd>(castNode(AlterTableStmt, tree)->cmds),
                             matches);
}

bool commits_along_the_way(const Node* tree) {
  if (IsA(tree, IndexStmt)) return castNode(IndexStmt, tree)->concurrent;
  if (IsA(tree, DropStmt)) return castNode(DropStmt, tree)->concurrent;
  return has_action(tree, [](const AlterTableCmd* action) {
    return action->subtype == AT_DetachPartition && castNode(PartitionCmd, action->def)->concurrent;
  });
}

// A restore runs none of these after it has begun to load rows.
bool may_change_values(const Node* tree) {
  return IsA(tree, AlterEnumStmt) || IsA(tree, RenameStmt) || IsA(tree, AlterObjectSchemaStmt) ||
         IsA(tree, DropStmt) || IsA(tree, DropOwnedStmt) ||
         has_action(tree, [](const AlterTableCmd* action) {
           return action->subtype == AT_AlterColumnType || action->subtype == AT_AddColumn ||
                  action->subtype == AT_DropColumn;
         });
}

bool truncates_whole(const Node* tree, Oid table) {
  if (!IsA(tree, TruncateStmt)) return false;
  std::vector<Oid> holders = oids_of(pg_call(get_partition_ancestors, table));
  holders.push_back(table);
  return std::ranges::any_of(
      nodes_of<RangeVar>(castNode(TruncateStmt, tree)->relations),
      [&](const RangeVar* name) { return std::ranges::count(holders, find_relation(name)) != 0; });
}

std::vector<Lane> lanes_to_deliver(const std::set<Oid>& tables, const Node* tree) {
  std::vector<Lane> lanes = lanes_with(Batches::any);
  std::erase_if(lanes, [&](Lane lane) {
    return !tables.contains(lane.table) ||
           (!may_change_values(tree) && awaits_end_of_restore(lane));
  });
  return lanes;
}

void deliver_whole(Lane lane) {
  lock_lane_and_table(lane);
  try {
    for (Courier courier(lane);
         courier.deliver_round(in_subtransaction) != Courier::Outcome::nothing;) {
    }
  } catch (const Error& error) {
    if (!error.state().in_class_of(sqlstate::kConnectionFailure)) throw;
    throw Error(error.state(), "cannot deliver the rows that are queued for \"{}\": {}",
                relation_name(lane.table), error.message())
        .with_detail("The statement would not apply to them otherwise.")
        .with_hint("Run it again when cleave.flush() succeeds.");
  }
  forget_fault(lane);
}

// While the statement waited for its lock, its name may have passed to another table, or its table
// may have been distributed.
void require_no_other_rows(const Node* tree, const std::set<Oid>& delivered) {
  if (!IsA(tree, AlterTableStmt) && !IsA(tree, TruncateStmt)) return;
  std::vector<Lane> others = lanes_with(Batches::waiting);
  std::erase_if(others, [&](Lane lane) {
    return delivered.contains(lane.table) || lane.node == kCoordinator;
  });
  if (others.empty()) return;
  const std::set<Oid> concerned = tables_concerned_by(tree);
  for (const Lane lane : others) {
    if (!concerned.contains(lane.table)) continue;
    throw Error(sqlstate::kSerializationFailure,
                "rows were queued for \"{}\" while the statement waited for it",
                relation_name(lane.table))
        .with_hint("Retry the transaction.");
  }
}

void run_after_delivery(const Statement& statement, const std::set<Oid>& tables) {
  // The server scribbles on the tree.
  const auto* tree = static_cast<Node*>(pg_call(copyObjectImpl, statement.planned->utilityStmt));
  const Delivering delivering;
  close_gates(tables);
  const std::vector<Lane> lanes = lanes_to_deliver(tables, tree);
  if (!lanes.empty()) without_inlining([&] { std::ranges::for_each(lanes, deliver_whole); });
  BrokenRows broken(may_change_values(tree) ? lanes : std::vector<Lane>{}, tree);
  statement.run();
  pg_call(CommandCounterIncrement);
  if (!extension_installed()) return;
  broken.put_back();
  for (const Lane lane : lanes) {
    if (truncates_whole(tree, lane.table)) delete_batches(lane);
  }
  for (const Oid table : tables) {
    if (!relation_exists(table)) forget_queue_of(table);
  }
  require_no_other_rows(tree, tables);
}

// It must not write before it begins, so the senders do that.
void run_after_senders(const Statement& statement, const std::set<Oid>& tables) {
  // The server refuses it there.
  if (!statement.is_top_level() || IsTransactionBlock()) return statement.run();
  run_behind_closed_gates(tables, [&] {
    wait_for_senders(
        sql("table_name = ANY (ARRAY[{}]::oid[])", std::vector<Oid>(tables.begin(), tables.end())));
    statement.run();
  });
}

bool queue_is_usable() {
  if (!extension_installed() || versions_differ() || this_node() != kCoordinator) return false;
  // Its own scripts run while its tables are as they were.
  return !creating_extension ||
         CurrentExtensionObject != pg_call(get_extension_oid, "cleave", /*missing_ok=*/false);
}

void run_with_queue(const Statement& statement) {
  const Node* tree = statement.planned->utilityStmt;
  pg_call(AcceptInvalidationMessages);
  if (!queue_is_usable()) return statement.run();
  if (would_disable_restore_of_batches(tree)) return;
  if (worker_nodes().empty() && lanes_with(Batches::any).empty()) return statement.run();
  const std::set<Oid> tables = tables_concerned_by(tree);
  if (commits_along_the_way(tree))
    return tables.empty() ? statement.run() : run_after_senders(statement, tables);
  if (tables.empty() && !IsA(tree, AlterTableStmt) && !IsA(tree, TruncateStmt))
    return statement.run();
  run_after_delivery(statement, tables);
}

}  // namespace

void deliver_before_ddl(Statement& statement) {
  if (!may_concern_queue(statement.tree<Node>()) || statement.is_subcommand() || XactReadOnly ||
      IsInParallelMode() || IsBinaryUpgrade || is_cleaves_own_work()) {
    return statement.run();
  }
  run_with_queue(statement);
}

bool is_inside_delivering_ddl() { return delivering_statements > 0; }

}  // namespace cleave::extension
