// What an application notices while one table goes through every kind of job on one server.

#include <cstdlib>

#include "bench/latency_plot.h"
#include "bench/loaded_run.h"
#include "bench/scenarios.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

constexpr Milliseconds kMargin{500};
constexpr const char* kCopyRate = "20MB";

void distribute_and_plot(Session& db, Clients& writers, std::int64_t rows) {
  std::vector<StateChange> states;
  const std::vector<Call> writes = writers.during([&] {
    std::this_thread::sleep_for(kMargin);
    const auto job =
        db.value<JobId>(sql("SELECT create_distributed_table_concurrently('orders', 'id',"
                            " shard_count => 8, wait => false)"));
    for (bool ended = false; !ended; std::this_thread::sleep_for(Milliseconds{5})) {
      const Rows found = db.query(
          sql("SELECT state, finished_at IS NOT NULL FROM cleave.jobs WHERE job_id = {}", job));
      for (const Row& row : found) {
        const auto state = row.get<std::string>(0);
        if (states.empty() || states.back().state != state) states.push_back({Clock::now(), state});
        ended = row.get<bool>(1);
      }
    }
    db.execute(sql("SELECT cleave.wait({})", job));
    std::this_thread::sleep_for(kMargin);
  });
  if (const char* file = std::getenv("CLEAVE_BENCH_PLOT")) {
    const auto title =
        fmt::format("Longest write while {} rows are distributed into 8 shards", rows);
    write_file(file, latency_plot(title, writes, states));
  }
}

Figure longest_write(Session& db, Clients& writers, const char* kind, const Sql& job) {
  Duration time{};
  const Duration longest = longest_of(writers.during([&] { time = time_of(db, job); }));
  const Duration idle = longest_of(
      writers.during([&] { std::this_thread::sleep_for(std::min<Duration>(time, 2 * kMargin)); }));
  return {fmt::format("{}: longest write", kind),
          "ms",
          milliseconds(longest),
          "no job",
          milliseconds(idle),
          Target{.limit = 100}};
}

// The reference is taken on both sides of the job, so with the old layout and with the new.
Figure throughput(const pq::Address& address, Clients& clients) {
  pq::Connection db(address);
  db.execute(sql("SET cleave.max_copy_rate = {}", Text{kCopyRate}));
  // New shards and new sessions start cold, which would flatter the job.
  const auto warm_rate = [&] {
    clients.rate_for(4 * kMargin);
    return clients.rate_for(2 * kMargin);
  };
  const double before = warm_rate();
  const double rate = clients.rate_during(
      [&] { db.execute(sql("SELECT alter_distributed_table('orders', shard_count => 8)")); });
  return {fmt::format("updates flat out, during an alter at {}/s", kCopyRate),
          "/s",
          rate,
          "no job",
          (before + warm_rate()) / 2,
          at_least_times(0.8)};
}

}  // namespace

std::vector<Figure> reshapes(const Server& server, const LoadOptions& load) {
  const pq::Address address = new_orders_database(server, load.rows);
  pq::Connection db(address);
  Clients writers(address, increment(Identifier{"orders"}), load, Pace::steady);
  Clients flat_out(address, increment(Identifier{"orders"}), load, Pace::flat_out);
  distribute_and_plot(db, writers, load.rows);
  const Sql halves = sql("ARRAY(SELECT shard_id FROM cleave.shards WHERE modulus = 16)");
  std::vector<Figure> figures{
      longest_write(db, writers, "split",
                    sql("SELECT cleave.split_shard((SELECT min(shard_id) FROM cleave.shards))")),
      longest_write(db, writers, "merge", sql("SELECT cleave.merge_shards({})", halves)),
      longest_write(db, writers, "alter",
                    sql("SELECT alter_distributed_table('orders', shard_count => 12)")),
      throughput(address, flat_out),
      longest_write(db, writers, "undistribute", sql("SELECT undistribute_table('orders')"))};
  expect_increments(db, sql("orders"), load.rows, writers.calls_so_far() + flat_out.calls_so_far());
  return figures;
}

}  // namespace cleave::test
