// cleave stream to Kafka against pg_recvlogical to a file, and its memory at ten times the backlog.

#include "bench/cost.h"
#include "bench/scenarios.h"
#include "support/mock_kafka.h"
#include "support/sandbox.h"
#include "support/wait.h"

namespace cleave::test {
namespace {

constexpr int kRows = 200'000;
constexpr int kRowsPerTransaction = 100;
constexpr int kPairs = 3;

struct Shape {
  std::string_view name;
  int tables;
  int columns;
};

// The slot "backlog" gets the rows. Each run reads a copy of it.
Lsn write_backlog(Session& db, const Shape& shape, int rows) {
  std::vector<Sql> columns{sql("g::bigint AS id")};
  for (int column = 1; column < shape.columns; ++column) {
    const Sql kinds[] = {sql("g % 1000"), sql("'note ' || g"), sql("(g / 100.0)::numeric(12, 2)"),
                         sql("timestamptz '2024-01-01' + g * interval '1 s'")};
    columns.push_back(
        sql("{} AS {}", kinds[column % std::size(kinds)], Identifier{fmt::format("c{}", column)}));
  }
  const auto table = [&](int number) {
    return Identifier{fmt::format("t{}", number % shape.tables)};
  };
  for (int number = 0; number < shape.tables; ++number) {
    db.execute(
        sql("CREATE TABLE {} AS SELECT {} FROM generate_series(1, 0) g; ALTER TABLE {} ADD PRIMARY "
            "KEY (id)",
            table(number), columns, table(number)));
  }
  db.execute(sql("CREATE PUBLICATION feed FOR ALL TABLES; SET synchronous_commit = off"));
  db.execute(sql("SELECT pg_create_logical_replication_slot('backlog', 'pgoutput')"));
  for (int batch = 0; batch < rows / kRowsPerTransaction; ++batch) {
    db.execute(sql("INSERT INTO {} SELECT {} FROM generate_series({}, {}) g", table(batch), columns,
                   batch * kRowsPerTransaction + 1, (batch + 1) * kRowsPerTransaction));
  }
  db.execute(sql("CHECKPOINT"));
  return db.value<Lsn>(sql("SELECT pg_current_wal_flush_lsn()"));
}

class Backlog {
 public:
  Backlog(const Server& server, const Shape& shape, int rows)
      : conninfo_(server.conninfo("streamed")) {
    server.connect().execute(sql("DROP DATABASE IF EXISTS streamed WITH (FORCE)"));
    server.connect().execute(sql("CREATE DATABASE streamed"));
    end_ = write_backlog(db_.emplace(server.connect("streamed")), shape, rows);
  }

  Cost stream() {
    const MockKafka kafka;
    return read({"cleave", "stream", "--source", conninfo_, "--publication", "feed", "--slot",
                 "run", "--brokers", kafka.brokers(), "--drain"});
  }

  Cost receive() {
    return read({"pg_recvlogical", "--dbname", conninfo_, "--slot", "run", "--start", "--no-loop",
                 "--endpos", end_.text(), "--file", "-", "-o", "proto_version=1", "-o",
                 "publication_names=feed"});
  }

  void drop_slot() { db_->execute(sql("SELECT pg_drop_replication_slot('backlog')")); }

 private:
  Cost read(const Command& command) {
    db_->execute(sql("SELECT pg_copy_logical_replication_slot('backlog', 'run')"));
    const Cost cost = cost_of_running(command, output_);
    std::filesystem::remove(output_);
    wait_until(*db_, sql("SELECT NOT active FROM pg_replication_slots WHERE slot_name = 'run'"));
    db_->execute(sql("SELECT pg_drop_replication_slot('run')"));
    return cost;
  }

  std::string conninfo_;
  std::optional<pq::Connection> db_;
  Lsn end_;
  std::filesystem::path output_ = new_folder() / "out";
};

}  // namespace

std::vector<Figure> stream_to_kafka(const Server& server, const LoadOptions& /*load*/) {
  std::vector<Figure> figures;
  Cost usual{};
  constexpr Shape kShapes[] = {{"50 columns, one table", 1, 50},
                               {"50 columns, 200 tables", 200, 50},
                               {"narrow rows, one table", 1, 4},
                               {"narrow rows, 200 tables", 200, 4}};
  for (const Shape& shape : kShapes) {
    Backlog backlog(server, shape, kRows);
    const Pair seconds = middle_pair(
        kPairs, [&] { return (usual = backlog.stream()).seconds; },
        [&] { return backlog.receive().seconds; });
    backlog.drop_slot();
    figures.push_back({fmt::format("cleave stream to Kafka, {}", shape.name), "s", seconds.ours,
                       "pg_recvlogical to a file", seconds.theirs, at_most_times(1.3)});
  }
  Backlog large(server, kShapes[3], 10 * kRows);
  figures.push_back({"cleave stream peak memory, ten times the backlog", "MB",
                     large.stream().megabytes, "the usual backlog", usual.megabytes,
                     Target{.limit = 256}});
  large.drop_slot();
  return figures;
}

}  // namespace cleave::test
