// The functions that even out the nodes. The right to execute them is the only check.

#include "core/shard/rebalance.h"

#include <array>

#include "extension/cluster/node/nodes.h"
#include "extension/pg/spi.h"
#include "extension/reshard/control/reshape_functions.h"

extern "C" {
#include "funcapi.h"
}

namespace cleave::extension {
namespace {

// A shard without rows still has a page for each index.
constexpr std::int64_t kSizeWhenEmpty = std::int64_t{32} * 1024;

struct SizedShard {
  Oid table;
  ShardId id;
  std::int64_t size;
};

// Where the shards are, and where they should be.
struct Census {
  Weights weights;
  std::vector<ShardGroup> groups;
  // By the shard that stands for the group.
  std::map<ShardId, std::vector<SizedShard>> members;
  std::map<ShardId, NodeId> homes;
};

// The coordinator takes shards only when no worker does.
Weights weights_without(std::optional<NodeId> drained) {
  Weights weights;
  for (const ClusterNode& node : worker_nodes()) {
    if (node.weight > 0 && node.id != drained) weights[node.id] = node.weight;
  }
  if (weights.empty() && drained == kCoordinator) {
    throw Error(sqlstate::kWrongState, "cannot drain the coordinator")
        .with_detail("No worker has a weight above zero.")
        .with_hint("Add one with cleave.add_node(), or call cleave.set_node_weight().");
  }
  return weights.empty() ? Weights{{kCoordinator, 1}} : weights;
}

Census take_census(std::optional<NodeId> drained) {
  Census census{weights_without(drained), {}, {}, {}};
  for (const Row& row : catalog_session().query(sql(
           "SELECT min(shard_id) OVER (PARTITION BY colocation_id, modulus, remainder), node_id,"
           "       table_name::oid, shard_id, size"
           " FROM cleave.shards JOIN cleave_internal.distributed_table USING (table_name)"
           " WHERE shard_name IS NOT NULL ORDER BY shard_id"))) {
    const auto node = row.get<NodeId>(1);
    if (drained && node != drained && !census.weights.contains(node)) continue;
    const auto size = row.maybe<std::int64_t>(4);
    // Either the node is down, and this throws, or the shard has just been dropped.
    if (!size && node != kCoordinator) connect_to(find_node(node), "cleave rebalance");
    census.homes[row.get<ShardId>(0)] = node;
    census.members[row.get<ShardId>(0)].push_back(
        {row.get<Oid>(2), row.get<ShardId>(3), size.value_or(0)});
  }
  for (const auto& [first, shards] : census.members) {
    std::int64_t size = 0;
    for (const SizedShard& shard : shards) size += shard.size > kSizeWhenEmpty ? shard.size : 0;
    census.groups.push_back({first, census.homes.at(first), size});
  }
  return census;
}

Request request_to_move(JobKind kind, const std::vector<ShardGroup>& moves) {
  Request request = request_for(kind);
  for (const ShardGroup& move : moves) {
    request.shards.push_back(move.shard);
    request.nodes.push_back(move.node);
  }
  return request;
}

}  // namespace

CLEAVE_FUNCTION(cleave_rebalance_plan) {
  pg_call(InitMaterializedSRF, call.info(), 0);
  const auto* result = reinterpret_cast<ReturnSetInfo*>(call.info()->resultinfo);
  if (this_node() != kCoordinator) require_coordinator("rebalance_plan()");
  const Census census = take_census(std::nullopt);
  for (const ShardGroup& move : plan_rebalance(census.groups, census.weights)) {
    for (const SizedShard& shard : census.members.at(move.shard)) {
      std::array values{
          ObjectIdGetDatum(shard.table), Int64GetDatum(shard.id.value()), Int64GetDatum(shard.size),
          Int32GetDatum(census.homes.at(move.shard).value()), Int32GetDatum(move.node.value())};
      std::array<bool, values.size()> nulls{};
      pg_call(tuplestore_putvalues, result->setResult, result->setDesc, values.data(),
              nulls.data());
    }
  }
  return kVoid;
}

CLEAVE_FUNCTION(cleave_rebalance) {
  require_coordinator("rebalance()");
  const Census census = take_census(std::nullopt);
  return run_reshape(
      call, request_to_move(JobKind::rebalance, plan_rebalance(census.groups, census.weights)));
}

CLEAVE_FUNCTION(cleave_drain_node) {
  require_coordinator("drain_node()");
  const NodeId node{call.int4(0)};
  if (node != kCoordinator) find_node(node);
  const Census census = take_census(node);
  Request request =
      request_to_move(JobKind::drain, plan_drain(census.groups, census.weights, node));
  request.drained_node = node;
  return run_reshape(call, request);
}

}  // namespace cleave::extension
