#include "tools/status/measure.h"

#include <future>
#include <map>
#include <set>
#include <utility>

#include "core/pq/dial.h"

namespace cleave::status {
namespace {

constexpr std::chrono::seconds kMeasuringTime{5};
constexpr std::size_t kBatchShards = 64;

// Shards of one table on one node, so that a lock or a silent node spoils no other sizes.
struct Batch {
  NodeId node;
  std::vector<ShardId> shards;
};

struct Measures {
  std::map<ShardId, Size> sizes;
  // Whether the coordinator reached a node. Without an entry, there is no telling.
  std::map<NodeId, bool> reached{{kCoordinator, true}};
};

// Without `size`, the view locks no shard. Those that are known to be locked get no batch.
std::vector<Batch> list_shards(Session& session, std::vector<Table>& tables) {
  std::vector<Batch> batches;
  for (const Row& row : session.query(sql(R"(
          SELECT table_name::text COLLATE "C", node_id, shard_id, shard_name IN (
                     SELECT relation::regclass::text FROM pg_locks JOIN pg_database d ON d.oid = database
                     WHERE locktype = 'relation' AND mode = 'AccessExclusiveLock'
                       AND datname = current_database())
          FROM cleave.shards WHERE shard_name IS NOT NULL ORDER BY 1, 2, 3)"))) {
    const auto name = row.get<std::string>(0);
    const Shard shard{row.get<ShardId>(2), row.get<NodeId>(1), std::nullopt};
    if (tables.empty() || tables.back().name != name) tables.push_back({name, {}});
    std::vector<Shard>& shards = tables.back().shards;
    if (shards.empty() || shards.back().node != shard.node ||
        batches.back().shards.size() == kBatchShards) {
      batches.push_back({shard.node, {}});
    }
    shards.push_back(shard);
    if (!row.get<bool>(3)) batches.back().shards.push_back(shard.id);
  }
  std::erase_if(batches, [](const Batch& batch) { return batch.shards.empty(); });
  return batches;
}

bool measure_batch(Coordinator& coordinator, const Batch& batch, Measures& measures) {
  const std::optional<Rows> rows = coordinator.try_briefly(
      sql("SELECT shard_id, size FROM cleave.shards WHERE shard_id IN ({})", batch.shards));
  if (!rows) return false;
  for (const Row& row : *rows) {
    const Size size = row.maybe<std::int64_t>(1);
    measures.sizes[row.get<ShardId>(0)] = size;
    measures.reached[batch.node] |= size.has_value();
  }
  return true;
}

// Once a batch has failed, the rest of its node waits until the other nodes have had their turn.
Measures measure_batches(Coordinator& coordinator, std::vector<Batch> batches) {
  const Deadline deadline = after(kMeasuringTime);
  Measures measures;
  while (!batches.empty()) {
    std::set<NodeId> troubled;
    for (Batch& batch : std::exchange(batches, {})) {
      if (Clock::now() >= deadline) return measures;
      if (troubled.contains(batch.node)) {
        batches.push_back(std::move(batch));
      } else if (!measure_batch(coordinator, batch, measures)) {
        troubled.insert(batch.node);
      }
    }
  }
  return measures;
}

// A server that would turn the user away has answered too, so no password is needed.
bool node_answers(pq::Address address, const Node& node) {
  address.erase("hostaddr");
  address.erase("password");
  address.erase("target_session_attrs");
  address["host"] = node.host;
  address["port"] = std::to_string(node.port);
  address["connect_timeout"] = "2";
  return pq::answers_ping(address);
}

}  // namespace

void measure(Coordinator& coordinator, Status& status) {
  Measures measures = measure_batches(coordinator, list_shards(coordinator, status.tables));
  for (Table& table : status.tables) {
    for (Shard& shard : table.shards) shard.size = measures.sizes[shard.id];
  }
  std::map<NodeId, std::future<bool>> pings;
  for (const Node& node : status.nodes) {
    if (measures.reached.contains(node.id)) continue;
    pings[node.id] = std::async(std::launch::async, node_answers, coordinator.address(), node);
  }
  for (Node& node : status.nodes) {
    node.answers = pings.contains(node.id) ? pings[node.id].get() : measures.reached[node.id];
  }
}

}  // namespace cleave::status
