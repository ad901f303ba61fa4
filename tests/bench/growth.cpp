// How a distribute under load grows with the rows and with the shards.

#include "bench/clients.h"
#include "bench/loaded_run.h"
#include "bench/scenarios.h"
#include "support/job_memory.h"

namespace cleave::test {
namespace {

struct Cost {
  double nanoseconds_per_row;
  double pause;
  double megabytes;
};

// Works on a copy of the database "original".
Cost cost_of_distributing(const Server& server, const LoadOptions& load, int shards) {
  pq::Connection admin = server.connect();
  admin.execute(sql("DROP DATABASE IF EXISTS bench (FORCE)"));
  admin.execute(sql("CREATE DATABASE bench TEMPLATE original STRATEGY file_copy"));
  const pq::Address address = server.address("bench");
  pq::Connection db(address);
  db.execute(sql("CREATE EXTENSION cleave"));
  Clients writers(address, increment(Identifier{"orders"}), load, Pace::steady);
  JobMemory memory(address);
  Duration time{};
  writers.during([&] {
    time = time_of(
        db, sql("SELECT create_distributed_table_concurrently('orders', 'id', shard_count => {})",
                shards));
  });
  const MemoryPeaks peaks = memory.stop();
  expect_increments(db, sql("orders"), load.rows, writers.calls_so_far());
  return {milliseconds(time) * 1e6 / static_cast<double>(load.rows),
          db.value<double>(sql("SELECT pause_ms FROM cleave.jobs")),
          std::max({peaks.driver, peaks.decoder, peaks.backend})};
}

}  // namespace

std::vector<Figure> growth(const Server& /*server*/, const LoadOptions& load) {
  const Server server({.settings = {{"fsync", "on"}, {"max_locks_per_transaction", "1024"}}});
  const std::string smallest = fmt::format("{} rows, 8 shards", load.rows);
  std::optional<Cost> base;
  std::vector<Figure> figures;
  for (const int factor : {1, 10}) {
    LoadOptions sized = load;
    sized.rows *= factor;
    server.connect().execute(sql("DROP DATABASE IF EXISTS original"));
    server.connect().execute(sql("CREATE DATABASE original"));
    {
      pq::Connection original = server.connect("original");
      create_orders(original, sized.rows);
    }
    for (const int shards : {8, 128, 1024}) {
      const Cost cost = cost_of_distributing(server, sized, shards);
      if (!base) base = cost;
      const auto named = [&](const char* measure) {
        return fmt::format("{} rows, {} shards: {}", sized.rows, shards, measure);
      };
      figures.push_back({named("time per row"), "ns", cost.nanoseconds_per_row, smallest,
                         base->nanoseconds_per_row});
      figures.push_back({named("pause_ms"), "ms", cost.pause, smallest, base->pause});
      figures.push_back({named("largest process"), "MB", cost.megabytes, smallest, base->megabytes,
                         Target{.limit = 256}});
    }
  }
  return figures;
}

}  // namespace cleave::test
