// How long distributing takes under write load, and what the writers notice.

#include "bench/loaded_run.h"
#include "bench/orders_database.h"
#include "bench/scenarios.h"

namespace cleave::test {
namespace {

constexpr int kShards = 8;
constexpr Target kWriteTarget{.limit = 100};

// What one does without cleave, with the application stopped.
Duration copy_offline(Session& db) {
  db.execute(sql("CREATE TABLE copied (LIKE orders) PARTITION BY HASH (id)"));
  for (int shard = 0; shard < kShards; ++shard) {
    db.execute(sql("CREATE TABLE {} PARTITION OF copied FOR VALUES WITH (MODULUS {}, REMAINDER {})",
                   Identifier{fmt::format("copied_{}", shard)}, kShards, shard));
  }
  const Duration time = time_of(db, sql("INSERT INTO copied SELECT * FROM orders;"
                                        "ALTER TABLE copied ADD PRIMARY KEY (id);"
                                        "CREATE INDEX ON copied (customer)"));
  db.execute(sql("DROP TABLE copied; CHECKPOINT"));
  return time;
}

}  // namespace

std::vector<Figure> distribute_into_8(const Server& server, const LoadOptions& load) {
  const pq::Address address = new_orders_database(server, load.rows);
  pq::Connection db(address);
  const Duration offline = copy_offline(db);
  const LoadedRun job = run_under_load(
      address, load,
      sql("SELECT create_distributed_table_concurrently('orders', 'id', shard_count => {})",
          kShards));
  const auto pause = db.value<double>(sql("SELECT pause_ms FROM cleave.jobs"));
  const LoadedRun idle = run_under_load(new_orders_database(server, load.rows), load,
                                        sql("SELECT pg_sleep({})", Seconds{job.time}.count()));

  const auto named = [&](const char* measure) {
    return fmt::format("{} shards: {}", kShards, measure);
  };
  return {
      {named("distribute under load"), "ms", milliseconds(job.time), "offline copy and indexes",
       milliseconds(offline), at_most_times(1.25)},
      {named("write rate"), "/s", job.writes_per_second, "no job", idle.writes_per_second},
      {named("longest write"), "ms", milliseconds(job.writes.longest), "no job",
       milliseconds(idle.writes.longest), kWriteTarget},
      {named("pause_ms"), "ms", pause, "longest write, no job", milliseconds(idle.writes.longest)},
  };
}

}  // namespace cleave::test
