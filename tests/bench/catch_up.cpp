// Updates, timed until they show in a job's new shards, and in the table of a native subscriber.

#include "bench/clients.h"
#include "bench/loaded_run.h"
#include "bench/scenarios.h"
#include "support/wait.h"

namespace cleave::test {
namespace {

constexpr int kSlices = 4;
constexpr std::int64_t kTransactionRows = 1000;

// Updates each row of orders once, a slice at a time.
struct Followed {
  pq::Connection source;
  pq::Connection follower;
  Sql copy;
  std::int64_t updated = 0;

  double write_and_catch_up(std::int64_t rows) {
    return milliseconds(time_of([&] {
      for (const std::int64_t end = updated + rows; updated < end;) {
        const std::int64_t first =
            std::exchange(updated, std::min(end, updated + kTransactionRows));
        source.execute(sql("UPDATE orders SET amount = amount + 1 WHERE id >= {} AND id < {}",
                           first, updated));
      }
      wait_until(follower, sql("SELECT amount > 100 FROM {} WHERE id = {}", copy, updated - 1));
    }));
  }
};

Sql new_shards(Session& db) {
  Sql all = sql("SELECT * FROM orders WHERE false");
  for (const Row& shard : db.query(sql("SELECT shard_name FROM cleave.new_shards"))) {
    all = sql("{} UNION ALL TABLE {}", all, Identifier{shard.get<std::string>(0)});
  }
  return sql("({}) shards", all);
}

}  // namespace

std::vector<Figure> catch_up(const Server& server, const LoadOptions& load) {
  const std::int64_t slice = std::max<std::int64_t>(1, load.rows * 6 / 10 / kSlices);
  const std::int64_t rows = slice * kSlices;
  const Server publisher(durable_without_cleave());
  const Server subscriber(durable_without_cleave());
  Followed native{publisher.connect(), subscriber.connect(), sql("orders")};
  for (pq::Connection* db : {&native.source, &native.follower}) {
    create_orders(*db, rows);
    db->execute(sql("CHECKPOINT"));
  }
  native.source.execute(sql("CREATE PUBLICATION feed FOR TABLE orders"));
  native.follower.execute(
      sql("CREATE SUBSCRIPTION feed CONNECTION {} PUBLICATION feed WITH (copy_data = off, binary)",
          Text{publisher.conninfo()}));

  const pq::Address address = new_orders_database(server, rows);
  pq::Connection db(address);
  const auto job = db.value<JobId>(
      sql("SELECT create_distributed_table_concurrently('orders', 'id', shard_count => 8,"
          " cutover => 'manual')"));
  db.execute(sql("CHECKPOINT"));
  Followed ours{pq::Connection(address), pq::Connection(address), new_shards(db)};

  Pair total{};
  for (int turn = 0; turn < kSlices; ++turn) {
    total.ours += ours.write_and_catch_up(slice);
    total.theirs += native.write_and_catch_up(slice);
  }
  for (Followed* side : {&ours, &native}) expect_increments(side->follower, side->copy, rows, rows);
  db.execute(sql("SELECT cleave.cancel({})", job));
  return {{fmt::format("write and catch up {} updates", rows), "ms", total.ours,
           "a native subscription", total.theirs, at_most_times(1)}};
}

}  // namespace cleave::test
