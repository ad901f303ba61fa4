// Queued inserts beside direct and local ones, and a backlog's delivery beside a bare COPY.

#include <fstream>

#include "bench/clients.h"
#include "bench/loaded_run.h"
#include "bench/scenarios.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

constexpr int kTurns = 5;
constexpr int kStatementsPerTurn = 20;
constexpr Milliseconds kTurn{300};

Sql insert_rows(const char* table, std::int64_t first, std::int64_t count) {
  return sql("INSERT INTO {} SELECT id, id % 100, 100, 'a note' FROM generate_series({}, {}) id",
             Identifier{table}, first, first + count - 1);
}

double largest_sender_megabytes(Session& db) {
  double kilobytes = 0;
  for (const int pid : db.values<int>(
           sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'cleave sender'"))) {
    std::ifstream status(fmt::format("/proc/{}/status", pid));
    for (std::string word; status >> word;) {
      if (word == "RssAnon:" && status >> word) kilobytes = std::max(kilobytes, std::stod(word));
    }
  }
  return kilobytes / 1024;
}

// Returns the time from the commit of the rows to their delivery, and the senders' peak memory.
std::pair<double, double> drain_backlog(const pq::Address& queued, std::int64_t rows) {
  pq::Connection db(queued);
  pq::Connection observer(queued);
  db.execute(sql("TRUNCATE sharded"));
  db.execute(sql("BEGIN; {}", insert_rows("sharded", 0, rows)));
  db.execute(sql("COMMIT"));
  double megabytes = 0;
  const Duration time = time_of([&] {
    for (db.send(sql("SELECT cleave.flush()")); !db.answered(after(Milliseconds{25}));) {
      megabytes = std::max(megabytes, largest_sender_megabytes(observer));
    }
    db.finish();
  });
  expect_increments(db, sql("sharded"), rows, 0);
  return {milliseconds(time), megabytes};
}

}  // namespace

std::vector<Figure> insert_queue(const Server& server, const LoadOptions& load) {
  const WithWorkers cluster(server, 0);
  pq::Address queued = cluster.address;
  queued["options"] = "-c cleave.async_insert=on";
  pq::Connection db(cluster.address);
  pq::Connection queuing(queued);
  db.execute(
      sql("CREATE TABLE plain (LIKE orders); CREATE INDEX ON plain (id); CREATE TABLE sharded "
          "(LIKE plain INCLUDING ALL)"));
  db.execute(sql("SELECT create_distributed_table('sharded', 'id', shard_count => 32)"));

  // No turn begins while the senders still work for the one before.
  std::int64_t next = 0;
  const auto thousands = [&](pq::Connection& session) {
    db.execute(sql("SELECT cleave.flush()"));
    return milliseconds(time_of([&] {
             for (int left = kStatementsPerTurn; left > 0; --left, next += 1000)
               session.execute(insert_rows("sharded", next, 1000));
           })) /
           kStatementsPerTurn;
  };
  const Pair bulk = middle_pair(
      kTurns, [&] { return thousands(queuing); }, [&] { return thousands(db); });

  Clients remote(queued, sql("INSERT INTO sharded VALUES ($1, 0, 100, 'a note')"), load,
                 Pace::flat_out);
  Clients local(cluster.address, sql("INSERT INTO plain VALUES ($1, 0, 100, 'a note')"), load,
                Pace::flat_out);
  const auto singles = [&](Clients& clients) {
    db.execute(sql("SELECT cleave.flush()"));
    return clients.rate_for(kTurn);
  };
  singles(remote);
  const Pair single = middle_pair(
      kTurns, [&] { return singles(remote); }, [&] { return singles(local); });
  db.execute(sql("SELECT cleave.flush()"));
  expect_increments(db, sql("sharded"), next + remote.calls_so_far(), 0);

  const double small = drain_backlog(queued, load.rows / 10).second;
  const auto [drain, megabytes] = drain_backlog(queued, load.rows);
  const Text file{new_folder() / "rows"};
  db.execute(sql("COPY sharded TO {}; TRUNCATE plain", file));
  const double copy = milliseconds(time_of(db, sql("COPY plain FROM {}", file)));
  std::filesystem::remove(file.value);
  return {{"queued insert of 1,000 rows", "ms", bulk.ours, "a direct one", bulk.theirs,
           at_most_times(1)},
          {"queued inserts of one row", "/s", single.ours, "a plain local table", single.theirs,
           at_least_times(0.7)},
          {fmt::format("deliver a backlog of {} rows", load.rows), "ms", drain, "a bare COPY", copy,
           at_most_times(1.5)},
          {"sender private memory", "MB", megabytes, "a tenth of the backlog", small,
           Target{.limit = 128}}};
}

}  // namespace cleave::test
