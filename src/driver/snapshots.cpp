#include "driver/snapshots.h"

#include "driver/watch.h"

namespace cleave::driver {
namespace {

// Waits for the transactions that are writing now to end. Returns the slot's first position, and
// leaves a transaction open that sees what came before.
Lsn begin_at_new_slot(pq::Connection& sender, const std::string& name, const Sql& lifetime = {}) {
  sender.execute(sql("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ"));
  return sender
      .row(sql("CREATE_REPLICATION_SLOT {} {} LOGICAL cleave (SNAPSHOT 'use')", Identifier{name},
               lifetime))
      .get<Lsn>(1);
}

}  // namespace

std::optional<Snapshots> Snapshots::kept(Run& run) {
  const Rows rows =
      run.home().query(sql("SELECT node_id, snapshot FROM cleave_internal.job_position WHERE "
                           "job_id = {} AND snapshot IS NOT NULL",
                           run.job()));
  if (rows.empty()) return std::nullopt;
  Snapshots snapshots;
  for (const Row& row : rows) {
    const auto node = row.get<NodeId>(0);
    require_slot(run, node);
    pq::Connection& holder = snapshots.holders_.emplace(node, run.connect(node)).first->second;
    snapshots.names_[node] = {
        holder.value<std::string>(sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT "
                                      "cleave_internal.export_kept_snapshot({}, {})",
                                      Text{run.slot_on(node)}, Text{row.get<std::string>(1)}))};
  }
  return snapshots;
}

Snapshots Snapshots::current(Run& run) {
  Snapshots snapshots;
  for (const NodeId node : run.record().followed_nodes()) {
    pq::Connection& sender =
        snapshots.holders_.emplace(node, run.connect_for_replication(node)).first->second;
    const std::string slot = fmt::format("{}_{}", run.slot_on(node), sender.backend().value());
    snapshots.positions_[node] = begin_at_new_slot(sender, slot, sql("TEMPORARY"));
    snapshots.names_[node] = {sender.value<std::string>(
        sql("SELECT pg_export_snapshot() FROM pg_drop_replication_slot({})", Text{slot}))};
  }
  return snapshots;
}

// The statements of one query are one transaction.
Sql Snapshots::reading(NodeId node, const Sql& query) const {
  return sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; {}; {}",
             node == kCoordinator
                 ? sql("SET TRANSACTION SNAPSHOT {}", names_.at(node))
                 : sql("SELECT cleave_internal.use_snapshot({}, {})", node, names_.at(node)),
             query);
}

void Snapshots::lend_to(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (may_pass(error.state())) throw;
    for (auto& [node, holder] : holders_) holder.execute(sql("SELECT"));
    throw;
  }
}

void keep_snapshots(Run& run) {
  std::vector<Sql> kept;
  for (const NodeId node : run.home().values<NodeId>(
           sql("SELECT DISTINCT node_id FROM cleave_internal.job_source WHERE job_id = {}"
               " AND relation IS NOT NULL ORDER BY 1",
               run.job()))) {
    run.record().store_position(node, Lsn{});
    pq::Connection sender = run.connect_for_replication(node);
    const auto start = begin_at_new_slot(sender, run.slot_on(node));
    run.reach(job::FaultPoint::slot_created);
    const auto snapshot = sender.value<std::string>(
        sql("SELECT cleave_internal.keep_snapshot({})", Text{run.slot_on(node)}));
    kept.push_back(sql("({}, {}::pg_lsn, {})", node, start, Text{snapshot}));
  }
  if (kept.empty()) return;
  // What was truncated or rewritten before the snapshots is no reason to start over.
  run.home().execute(sql(
      R"(WITH files AS (UPDATE cleave_internal.job_source SET file = pg_relation_filenode(relation) WHERE job_id = {})
         UPDATE cleave_internal.job_position SET applied = start, snapshot = contents
         FROM (VALUES {}) AS kept (node, start, contents) WHERE job_id = {} AND node_id = node)",
      run.job(), kept, run.job()));
  run.reach(job::FaultPoint::snapshot_kept);
}

void release_kept_snapshots(Run& run) {
  for (const NodeId node : run.record().followed_nodes()) {
    require_slot(run, node);
    run.connect(node).execute(
        sql("SELECT cleave_internal.release_kept_snapshot({})", Text{run.slot_on(node)}));
  }
}

}  // namespace cleave::driver
