// Shards a table while it is written to and subscribed to, and checks that neither noticed. Then
// spreads one over two workers, and splits and moves its shards, under the same load.

#include <fmt/core.h>

#include "demo/subscriber.h"
#include "support/standalone.h"
#include "support/write_load.h"

namespace cleave::test {
namespace {

constexpr LoadOptions kLoad{.rows = 1'000'000};
constexpr int kShards = 8;

class Checks {
 public:
  void add(bool holds, std::string_view claim, const std::string& evidence) {
    fmt::print("  {:<6}  {:<40}{}\n", holds ? "ok" : "FAILED", claim, evidence);
    passed_ = passed_ && holds;
  }

  void add_rows(Session& session, const WriteLoad& load, std::string_view claim) {
    const std::int64_t wrong = load.wrong_rows(session);
    add(wrong == 0, claim, fmt::format("{} rows differ from the writers' own record", wrong));
  }

  void add_writes(Session& db, const WriteLoad& load, const LoadReport& report) {
    add(report.failures == 0, "no write failed",
        fmt::format("{} of {} failed{}{}", report.failures, report.writes() + report.failures,
                    report.failures > 0 ? ": " : "", report.first_failure));
    add_rows(db, load, "no write was lost");
  }

  bool passed() const { return passed_; }

 private:
  bool passed_ = true;
};

double milliseconds(Duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

Sql distribute_into(int shards) {
  return sql("SELECT create_distributed_table_concurrently('orders', 'id', shard_count => {})",
             shards);
}

void run(pq::Connection& db, const Sql& call) {
  fmt::print("\n=> {};\n", call.text());
  db.on_notice([](std::string_view message) { fmt::print("NOTICE:  {}\n", message); });
  const Deadline began = Clock::now();
  db.execute(call);
  fmt::print("Time: {:.0f} ms\n", milliseconds(Clock::now() - began));
}

void show(const std::string& conninfo, const std::string& query) {
  fmt::print("=> {};\n{}", query, output_of({"psql", "-X", "-c", query, conninfo}));
}

bool check(Session& db, Subscriber& subscriber, const WriteLoad& load, const LoadReport& report) {
  Checks checks;
  const int shards =
      db.value<int>(sql("SELECT count(*) FROM pg_partition_tree('orders') WHERE level = 1"));
  checks.add(shards == kShards, "the table is sharded", fmt::format("{} shards", shards));
  checks.add_writes(db, load, report);
  subscriber.catch_up();
  checks.add_rows(subscriber.session(), load, "the subscriber has the same rows");

  const std::int64_t inserts = subscriber.received("INSERT");
  checks.add(inserts == report.inserts, "it saw no copied row twice",
             fmt::format("{} inserts received, {} made", inserts, report.inserts));
  const std::int64_t others = subscriber.received("UPDATE") + subscriber.received("DELETE");
  checks.add(others == report.updates + report.deletes, "it saw each update and delete once",
             fmt::format("{} received, {} made", others, report.updates + report.deletes));
  return checks.passed();
}

void print_pauses(Session& db, const LoadReport& report) {
  fmt::print(
      "\nThe longest write took {:.1f} ms. The longest cutover paused writes for {:.1f} ms.\n",
      milliseconds(report.longest), db.value<double>(sql("SELECT max(pause_ms) FROM cleave.jobs")));
}

bool on_one_server(const Server& server) {
  pq::Connection db = server.connect();
  db.execute(sql("CREATE EXTENSION cleave"));
  fmt::print("Filling the table orders with {} rows.\n", kLoad.rows);
  create_orders(db, kLoad.rows);
  fmt::print("Subscribing to it from a second server, which does not have cleave.\n");
  Subscriber subscriber(server);
  fmt::print("Starting {} writers that insert, update and delete up to {} rows a second.\n",
             kLoad.writers, kLoad.writes_per_second);

  WriteLoad load(server.address(), kLoad);
  load.wait_for_writes(kLoad.writes_per_second);
  run(db, distribute_into(kShards));
  load.wait_for_writes(kLoad.writes_per_second);
  const LoadReport report = load.stop();

  fmt::print("\n");
  show(server.conninfo(),
       "SELECT shard_name, modulus, remainder, pg_size_pretty(size) AS size"
       " FROM cleave.shards ORDER BY remainder");
  const bool passed = check(db, subscriber, load, report);
  print_pauses(db, report);
  return passed;
}

bool on_three_servers(const Server& coordinator) {
  fmt::print("\nStarting two workers, and filling orders again in a new database.\n");
  const Server first;
  const Server second;
  coordinator.connect().execute(sql("CREATE DATABASE shop"));
  pq::Connection db = coordinator.connect("shop");
  db.execute(sql("CREATE EXTENSION cleave"));
  create_orders(db, kLoad.rows);

  WriteLoad load(coordinator.address("shop"), kLoad);
  for (const Server* worker : {&first, &second})
    run(db, sql("SELECT cleave.add_node('127.0.0.1', {})", worker->port()));
  run(db, distribute_into(4));
  const auto shards = db.values<ShardId>(sql("SELECT shard_id FROM cleave.shards ORDER BY 1"));
  run(db, sql("SELECT cleave.split_shard({}, 2, ARRAY[1, 2])", shards.at(0)));
  run(db, sql("SELECT cleave.move_shard({}, 1)", shards.at(1)));
  load.wait_for_writes(kLoad.writes_per_second);
  const LoadReport report = load.stop();

  fmt::print("\n");
  show(coordinator.conninfo("shop"),
       "SELECT shard_name, node_id, modulus, remainder, pg_size_pretty(size) AS size FROM "
       "cleave.shards ORDER BY shard_id");
  Checks checks;
  checks.add_writes(db, load, report);
  print_pauses(db, report);
  return checks.passed();
}

bool demonstrate(const Server& server) { return on_one_server(server) && on_three_servers(server); }

}  // namespace
}  // namespace cleave::test

int main() { return cleave::test::run_on_server({}, cleave::test::demonstrate); }
