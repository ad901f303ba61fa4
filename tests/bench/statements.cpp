// An application's statements on 32 shards, beside the same on a plain local table.

#include "bench/clients.h"
#include "bench/loaded_run.h"
#include "bench/scenarios.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

constexpr int kSlices = 5;
constexpr Milliseconds kSlice{120};
constexpr const char* kPlain = "a plain local table";

// Makes "plain", and "sharded" on the workers if there are any.
void create_tables(Session& db, std::int64_t rows) {
  for (const Identifier& table : {Identifier{"plain"}, Identifier{"sharded"}}) {
    db.execute(sql("CREATE TABLE {} (LIKE orders, PRIMARY KEY (id))", table));
    db.execute(
        sql("INSERT INTO {} SELECT id, id, 100, md5(id::text) FROM generate_series(0, {}) id",
            table, rows - 1));
  }
  db.execute(sql("SELECT create_distributed_table('sharded', 'id', shard_count => 32)"));
  db.execute(sql("VACUUM ANALYZE plain, sharded"));
}

Sql read_row(const Identifier& table) { return sql("SELECT * FROM {} WHERE id = $1", table); }

std::vector<Figure> prepared(pq::Address address, LoadOptions load, const char* place,
                             Target target) {
  load.rows = std::max<std::int64_t>(1, load.rows / 10);
  pq::Connection db(address);
  create_tables(db, load.rows);
  std::vector<Figure> figures;
  const auto compare = [&](const char* name, Sql (*statement)(const Identifier&)) {
    Clients sharded(address, statement(Identifier{"sharded"}), load, Pace::flat_out);
    Clients plain(address, statement(Identifier{"plain"}), load, Pace::flat_out);
    // Opens the shards and the links to workers.
    sharded.rate_for(kSlice);
    const Pair rates = middle_pair(
        kSlices, [&] { return sharded.rate_for(kSlice); }, [&] { return plain.rate_for(kSlice); });
    figures.push_back({fmt::format("32 {} shards: prepared {}", place, name), "/s", rates.ours,
                       kPlain, rates.theirs, target});
    return sharded.calls_so_far();
  };
  compare("reads", read_row);
  std::int64_t updates = compare("updates", increment);
  // The disk hides the cost of routing and of the extra round trip, so it is also measured without.
  address["options"] = "-c synchronous_commit=off";
  updates += compare("updates, synchronous_commit off", increment);
  expect_increments(db, sql("sharded"), load.rows, updates);
  return figures;
}

}  // namespace

std::vector<Figure> local_statements(const Server& server, const LoadOptions& load) {
  return prepared(new_orders_database(server, 0), load, "local", at_least_times(0.85));
}

std::vector<Figure> remote_statements(const Server& server, const LoadOptions& load) {
  const WithWorkers cluster(server, 0);
  return prepared(cluster.address, load, "remote", at_least_times(0.4));
}

std::vector<Figure> remote_bulk(const Server& server, const LoadOptions& load) {
  const WithWorkers cluster(server, 0);
  pq::Connection db(cluster.address);
  create_tables(db, 0);
  const std::int64_t slice = std::max<std::int64_t>(1, load.rows / kSlices);
  const std::filesystem::path folder = new_folder();
  const auto file = [&](int number) { return (folder / std::to_string(number)).string(); };
  for (int number = 0; number < kSlices; ++number) {
    db.execute(
        sql("COPY (SELECT id, id % 100, 100, md5(id::text) FROM generate_series({}, {}) id)"
            " TO {}",
            number * slice, (number + 1) * slice - 1, Text{file(number)}));
  }
  const auto copy_into = [&](const char* table) {
    return [&, table, number = 0]() mutable {
      return milliseconds(
          time_of(db, sql("COPY {} FROM {}", Identifier{table}, Text{file(number++)})));
    };
  };
  const Pair copy = middle_pair(kSlices, copy_into("sharded"), copy_into("plain"));
  std::filesystem::remove_all(folder);
  db.execute(sql("VACUUM ANALYZE plain, sharded"));
  const auto sum_of = [&](const Sql& table) {
    return [&, table] {
      return milliseconds(time_of([&] { expect_increments(db, table, slice * kSlices, 0); }));
    };
  };
  const Pair sum = middle_pair(kSlices, sum_of(sql("sharded")), sum_of(sql("plain")));
  return {{fmt::format("32 remote shards: COPY of {} rows", slice), "ms", copy.ours, kPlain,
           copy.theirs, at_most_times(1.5)},
          {fmt::format("32 remote shards: count and sum of {} rows", slice * kSlices), "ms",
           sum.ours, kPlain, sum.theirs, at_most_times(1.5)}};
}

}  // namespace cleave::test
