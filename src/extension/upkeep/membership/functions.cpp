// The functions that change the list of workers, within the current transaction. The right to
// execute them is the only check.

#include <cmath>

#include "core/base/prepared_name.h"
#include "extension/capture/hold/release.h"
#include "extension/capture/hold/spread_slots.h"
#include "extension/capture/publication/copies.h"
#include "extension/cluster/node/directory.h"
#include "extension/cluster/node/identity.h"
#include "extension/cluster/node/seat.h"
#include "extension/cluster/request/command.h"
#include "extension/pg/function.h"
#include "extension/pg/spi.h"
#include "extension/pg/system_row.h"
#include "extension/reshard/plan/reference_table.h"
#include "extension/upkeep/membership/admission.h"
#include "extension/upkeep/membership/errands.h"
#include "extension/upkeep/membership/maintenance.h"
#include "extension/upkeep/membership/successor.h"
#include "extension/upkeep/membership/tenure.h"

namespace cleave::extension {
namespace {

void begin_change(const char* action) {
  require_coordinator(action);
  catalog_session().execute(sql("LOCK cleave_internal.node IN EXCLUSIVE MODE"));
  update_directory();
}

// The next look at the nodes sees the change.
void write(const Sql& statement) {
  catalog_session().execute(statement);
  next_command();
}

Text checked_weight(float weight) {
  if (std::isfinite(weight) && weight >= 0) return {fmt::format("{}", weight)};
  throw Error(sqlstate::kInvalidParameter, "{} is not a weight", weight)
      .with_hint("Give a number that is zero or more. A node of weight 2 gets twice as much as 1.");
}

void check_address(const ClusterNode& node) {
  // libpq takes an empty host for its default, and a comma for a list of servers to try.
  if (node.host.empty() || node.host.find_first_of(",=") != std::string::npos ||
      node.host.find("://") != std::string::npos) {
    throw Error(sqlstate::kInvalidParameter, "the host is not a name or an address")
        .with_hint("Give one server. Other connection options go in cleave.node_conninfo.");
  }
  if (node.port < 1 || node.port > 65535) {
    throw Error(sqlstate::kInvalidParameter, "{} is not a port", node.port)
        .with_hint("Give a number from 1 to 65535.");
  }
}

ClusterNode find_worker(NodeId id) {
  if (id != kCoordinator) return find_node(id);
  throw Error(sqlstate::kInvalidParameter, "node 0 is the coordinator")
      .with_hint("Give a worker. The view cleave.nodes lists the nodes.");
}

// A job that is cleaning up would wait for ever for a node that is gone.
void require_empty(const ClusterNode& node, bool is_up) {
  const Row held =
      catalog_session().row(sql("SELECT (SELECT count(*) FROM cleave_internal.shard"
                                "        WHERE node_id = {} AND relation IS NOT NULL),"
                                "       (SELECT min(job_id) FROM cleave_internal.job_target JOIN "
                                "cleave_internal.job USING (job_id)"
                                "        WHERE node_id = {} AND ({} OR outcome IS NULL))",
                                node.id, node.id, is_up));
  Error refusal(sqlstate::kInUse, "cannot remove {}", node.title());
  if (const auto job = held.maybe<JobId>(1)) {
    throw std::move(refusal)
        .with_detail("Job {} is moving rows to it.", job->value())
        .with_hint("Stop the job with cleave.cancel({}).", job->value());
  }
  if (held.get<int>(0) != 0) {
    throw std::move(refusal)
        .with_detail("It holds shards: {} in all.", held.get<int>(0))
        .with_hint("Move them away with cleave.drain_node({}).", node.id.value());
  }
}

// A node that is down can deliver nothing more, so there is no use in waiting for its slots.
bool is_listening(const ClusterNode& node) {
  try {
    connect_to(node, "cleave removal");
    return true;
  } catch (const Error& error) {
    if (error.state() != sqlstate::kCannotConnect) throw;
    return false;
  }
}

// False if the node is down. Otherwise it must have no transaction that waits for our decision.
bool can_be_told(const ClusterNode& node) {
  try {
    pq::Connection connection = connect_to(node, "cleave removal");
    for (const PreparedName& name : PreparedName::all_in(connection)) {
      throw Error(sqlstate::kInUse, "cannot remove {}", node.title())
          .with_detail("Transaction {} is prepared there, and not yet completed.", name.text())
          .with_hint("Try again in a few seconds.");
    }
    return true;
  } catch (const Error& error) {
    if (error.state() != sqlstate::kCannotConnect) throw;
    report(WARNING, fmt::format("{} is removed without being told", node.title()), error.detail(),
           "If the server comes back, drop this database there.");
    return false;
  }
}

// The id is ignored. Returns the id that the node has, or had already.
NodeId add_node(ClusterNode node) {
  check_address(node);
  const Text weight = checked_weight(node.weight);
  const InternalWrites internal;
  begin_change("add_node()");
  for (const ClusterNode& known : worker_nodes()) {
    if (known.host == node.host && known.port == node.port) return known.id;
  }
  require_tenure("add_node()");
  catch_up_with(node);
  admit(node);
  give_spread_slots(node);
  ask_for_maintenance();
  const std::vector<Oid> reference_tables = lock_reference_tables();

  Session& catalog = catalog_session();
  write(
      sql("INSERT INTO cleave_internal.membership SELECT gen_random_uuid(), 0"
          " WHERE NOT EXISTS (SELECT FROM cleave_internal.membership)"));
  node.id =
      catalog.value<NodeId>(sql("INSERT INTO cleave_internal.node (host, port, weight)"
                                " VALUES ({}, {}, {}) RETURNING node_id",
                                Text{node.host}, node.port, weight));
  next_command();
  update_directory();

  // Another coordinator may be adding the same server.
  const Joining joining(node.id);
  pq::Connection unclaimed = connect_unclaimed(node);
  make_follow(node, unclaimed);
  NodeSession worker(node.id);
  worker.execute(sql("LOCK cleave_internal.membership IN EXCLUSIVE MODE"));
  require_unattached(node, worker);
  worker.execute(sql("DELETE FROM cleave_internal.membership"));
  worker.execute(sql(
      "INSERT INTO cleave_internal.membership VALUES ({}, {})",
      Text{catalog.value<std::string>(sql("SELECT cluster_id FROM cleave_internal.membership"))},
      node.id));
  drop_reference_copies(node.id);
  give_reference_tables(node.id, reference_tables);
  worker.execute(sql("DELETE FROM cleave_internal.hold"));
  withdraw_publications(node.id);
  send_publications({node.id});
  return node.id;
}

void remove_node(NodeId id) {
  const InternalWrites internal;
  begin_change("remove_node()");
  const ClusterNode node = find_worker(id);
  const bool listens = is_listening(node);
  require_empty(node, listens);
  if (listens) require_not_awaited(node);
  const bool is_up = can_be_told(node);
  lock_reference_tables();
  // Waits for a transaction that is placing shards, and keeps the next one from doing so.
  catalog_session().execute(
      sql("LOCK cleave_internal.job_target, cleave_internal.shard IN SHARE MODE"));
  require_empty(node, is_up);
  if (is_up) {
    drop_reference_copies(id);
    withdraw_publications(id);
    NodeSession(id).execute(sql("DELETE FROM cleave_internal.hold"));
    NodeSession(id).execute(sql("DELETE FROM cleave_internal.membership"));
    take_spread_slots(node);
  }
  forget_holds_of(id);
  write(sql("DELETE FROM cleave_internal.publications_sent WHERE node_id = {}", id));
  write(sql("DELETE FROM cleave_internal.commit_record WHERE node_id = {}", id));
  write(sql("DELETE FROM cleave_internal.mirrored WHERE node_id = {}", id));
  write(sql("DELETE FROM cleave_internal.node WHERE node_id = {}", id));
  update_directory();
}

void set_node_weight(NodeId id, float weight) {
  const Text value = checked_weight(weight);
  const InternalWrites internal;
  begin_change("set_node_weight()");
  write(sql("UPDATE cleave_internal.node SET weight = {} WHERE node_id = {}", value,
            find_worker(id).id));
}

// They may rename the database, which is looked for by its name.
pq::Connection settle_and_check(const ClusterNode& before, const ClusterNode& now,
                                MissingShards missing) {
  {
    const Unclaimed unclaimed;
    complete_commits_at(before, now);
  }
  return require_successor(before, now, missing);
}

void update_node(NodeId id, const std::string& host, int port, MissingShards missing) {
  const InternalWrites internal;
  begin_change("update_node()");
  const ClusterNode before = find_worker(id);
  const ClusterNode node{id, host, port, before.weight};
  check_address(node);
  pq::Connection successor = settle_and_check(before, node, missing);
  write(sql("UPDATE cleave_internal.node SET host = {}, port = {} WHERE node_id = {}", Text{host},
            port, id));
  update_directory();
  make_follow(node, successor);
  redirect_errands(before, node);
}

// No worker is taken from the old coordinator before all that answer have been checked. One that is
// down must not keep a failover from serving the others' shards.
void take_over(MissingShards missing) {
  const InternalWrites internal;
  begin_change("take_over()");
  std::vector<std::pair<ClusterNode, pq::Connection>> checked;
  for (const ClusterNode& node : worker_nodes()) {
    try {
      checked.emplace_back(node, settle_and_check(node, node, missing));
    } catch (const Error& error) {
      if (error.state() != sqlstate::kCannotConnect) throw;
      report(WARNING, fmt::format("{} is not taken over", node.title()), error.detail(),
             "Keep the old coordinator stopped, and call cleave.take_over() again when the node is "
             "back, or cleave.update_node() if it has moved.");
    }
  }
  for (auto& [node, session] : checked) make_follow(node, session);
}

}  // namespace

CLEAVE_FUNCTION(cleave_add_node) {
  return Int32GetDatum(
      add_node({{}, call.text(0), call.int4(1), DatumGetFloat4(call.datum(2))}).value());
}

CLEAVE_FUNCTION(cleave_remove_node) {
  remove_node(NodeId{call.int4(0)});
  return kVoid;
}

CLEAVE_FUNCTION(cleave_set_node_weight) {
  set_node_weight(NodeId{call.int4(0)}, DatumGetFloat4(call.datum(1)));
  return kVoid;
}

CLEAVE_FUNCTION(cleave_take_over) {
  take_over(call.boolean(0) ? MissingShards::warn : MissingShards::refuse);
  return kVoid;
}

CLEAVE_FUNCTION(cleave_update_node) {
  update_node(NodeId{call.int4(0)}, call.text(1), call.int4(2),
              call.boolean(3) ? MissingShards::warn : MissingShards::refuse);
  return kVoid;
}

}  // namespace cleave::extension
