// What writers notice while a shard moves from one worker to another.

#include "bench/loaded_run.h"
#include "bench/orders_database.h"
#include "bench/scenarios.h"

namespace cleave::test {

std::vector<Figure> move_shard(const Server& server, const LoadOptions& load) {
  const WithWorkers cluster(server, load.rows);
  pq::Connection db(cluster.address);
  db.execute(sql("SELECT create_distributed_table_concurrently('orders', 'id', shard_count => 2)"));
  for (const Server* node : {&server, &cluster.first, &cluster.second})
    node->connect().execute(sql("CHECKPOINT"));

  const LoadedRun job = run_under_load(
      cluster.address, load,
      sql("SELECT cleave.move_shard((SELECT shard_id FROM cleave.shards WHERE node_id = 1), 2)"));
  const auto pause = db.value<double>(sql("SELECT pause_ms FROM cleave.jobs WHERE kind = 'move'"));
  return {{"move half the rows: longest write", "ms", milliseconds(job.writes.longest),
           "its pause_ms", pause, Target{.limit = 100}}};
}

}  // namespace cleave::test
