// What writers notice while a shard moves from one worker to another.

#include "bench/loaded_run.h"
#include "bench/orders_database.h"
#include "bench/scenarios.h"

namespace cleave::test {

std::vector<Figure> move_shard(const Server& server, const LoadOptions& load) {
  const ServerOptions durable{.settings = {{"fsync", "on"}}};
  const Server first(durable);
  const Server second(durable);
  const pq::Address address = new_orders_database(server, load.rows);
  pq::Connection db(address);
  for (const Server* worker : {&first, &second}) {
    db.execute(sql("SELECT cleave.add_node('127.0.0.1', {})", worker->port()));
  }
  db.execute(sql("SELECT create_distributed_table_concurrently('orders', 'id', shard_count => 2)"));
  for (const Server* node : {&server, &first, &second}) node->connect().execute(sql("CHECKPOINT"));

  const LoadedRun job = run_under_load(
      address, load,
      sql("SELECT cleave.move_shard((SELECT shard_id FROM cleave.shards WHERE node_id = 1), 2)"));
  const auto pause = db.value<double>(sql("SELECT pause_ms FROM cleave.jobs WHERE kind = 'move'"));
  server.connect().execute(sql("DROP DATABASE bench (FORCE)"));
  return {{"move half the rows: longest write", "ms", milliseconds(job.writes.longest),
           "its pause_ms", pause, Target{.limit = 100}}};
}

}  // namespace cleave::test
