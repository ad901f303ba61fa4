// cleave archive against kcat and pg_recvlogical to a file, and its memory at ten times the
// backlog.

#include <algorithm>
#include <utility>

#include "bench/cost.h"
#include "bench/scenarios.h"
#include "support/mock_kafka.h"
#include "support/process.h"
#include "support/sandbox.h"
#include "support/wait.h"

namespace cleave::test {
namespace {

namespace fs = std::filesystem;

// The mock keeps about 5 MB of a partition, so a larger backlog takes more of them.
constexpr std::uintmax_t kBytesPerPartition = 3'600'000;
constexpr int kUsualPartitions = 24;
// The usual backlog is read in a tenth of a second, which would mostly time the start and the end.
constexpr int kTimedPartitions = 4 * kUsualPartitions;
constexpr int kPairs = 3;
constexpr Target kMemory{.limit = 256};

struct Shape {
  int columns;
  int tables;

  std::string name() const {
    return fmt::format("{}, {}", columns == 50 ? "50 columns" : "narrow",
                       tables == 1 ? "one table" : fmt::format("{} tables", tables));
  }
};

constexpr Shape kShapes[] = {{4, 1}, {4, 200}, {50, 1}, {50, 200}};

// Maxwell messages over six hours. Returns their size as lines.
std::uintmax_t fill(MockKafka& kafka, const std::string& topic, Shape shape, int partitions) {
  kafka.create_topic(topic, partitions);
  std::string columns;
  for (int column = 2; column <= shape.columns; ++column) {
    columns += column % 2 == 0 ? fmt::format(R"(,"column_{}":"{:x<20}")", column, "")
                               : fmt::format(R"(,"column_{}":1234.50)", column);
  }
  std::uintmax_t total = 0;
  std::vector<KafkaMessage> messages;
  for (int partition = 0; partition < partitions; ++partition) {
    std::uintmax_t bytes = 0;
    for (int id = 0; bytes < kBytesPerPartition; ++id) {
      const std::string text = fmt::format(
          R"({{"database":"shop","table":"t{}","type":"insert","ts":{},"xid":{},"commit":true,"data":{{"id":{}{}}}}})",
          id % shape.tables, 1'704'067'200 + bytes * 6 * 3600 / kBytesPerPartition, id, id,
          columns);
      bytes += text.size() + 1;
      messages.push_back({.value = text, .partition = partition});
    }
    total += bytes;
    if ((partition + 1) % kUsualPartitions == 0) kafka.produce(topic, std::exchange(messages, {}));
  }
  return total;
}

// The command writes to `out`, or to standard output.
Cost cost_of_storing(const Command& command, const fs::path& out, std::uintmax_t expected) {
  fs::create_directory(out);
  const Cost cost = cost_of_running(command, out / "lines");
  std::uintmax_t bytes = 0;
  for (const auto& entry : fs::recursive_directory_iterator(out)) {
    const bool hidden = entry.path().filename().string().starts_with('_');
    if (entry.is_regular_file() && !hidden) bytes += entry.file_size();
  }
  fs::remove_all(out);
  if (bytes != expected) {
    throw Error(sqlstate::kDataCorrupted, "{} stored {} of {} bytes", command.front(), bytes,
                expected);
  }
  return cost;
}

std::vector<Figure> from_topic(Shape shape) {
  MockKafka kafka;
  const fs::path out = new_folder() / "out";
  const auto ours = [&](const std::string& topic, std::uintmax_t bytes) {
    return cost_of_storing({"cleave", "archive", "--out", out, "--brokers", kafka.brokers(),
                            "--topic", topic, "--hourly", "--drain"},
                           out, bytes);
  };
  const std::uintmax_t bytes = fill(kafka, "timed", shape, kTimedPartitions);
  // With its defaults kcat would spend most of its time in librdkafka's pauses.
  const Command kcat{"kcat", "-C",
                     "-e",   "-q",
                     "-b",   kafka.brokers(),
                     "-t",   "timed",
                     "-X",   "fetch.wait.max.ms=5",
                     "-X",   "queued.min.messages=1000000",
                     "-X",   "queued.max.messages.kbytes=1000000"};
  const Pair seconds = middle_pair(
      kPairs, [&] { return ours("timed", bytes).seconds; },
      [&] { return cost_of_storing(kcat, out, bytes).seconds; });
  const Cost usual = ours("usual", fill(kafka, "usual", shape, kUsualPartitions));
  const Cost large = ours("large", fill(kafka, "large", shape, 10 * kUsualPartitions));
  const std::string name = "cleave archive of a topic, " + shape.name();
  return {{name, "s", seconds.ours, "kcat to a file", seconds.theirs, at_most_times(1.1)},
          {name + ": peak memory, ten times the backlog", "MB", large.megabytes,
           "the usual backlog", usual.megabytes, kMemory}};
}

// Each table has a folder of its own here.
std::vector<Figure> from_publication(const Server& server, Shape shape, std::int64_t rows) {
  pq::Connection admin = server.connect();
  admin.execute(sql("DROP DATABASE IF EXISTS archived (FORCE)"));
  admin.execute(sql("CREATE DATABASE archived"));
  pq::Connection db = server.connect("archived");
  std::string columns;
  for (int column = 2; column <= shape.columns; ++column) {
    columns += fmt::format(", column_{} {}", column,
                           column % 2 == 0 ? "text DEFAULT repeat('x', 20)" : "int DEFAULT 1234");
  }
  for (int table = 0; table < shape.tables; ++table) {
    db.execute(sql("CREATE TABLE {} (id serial PRIMARY KEY {})",
                   Identifier{fmt::format("t{}", table)}, Sql::verbatim(columns)));
  }
  db.execute(sql("CREATE PUBLICATION p FOR ALL TABLES"));
  const fs::path folder = new_folder();
  const Command ours{"cleave",        "archive",  "--out",
                     folder / "out",  "--source", server.conninfo("archived"),
                     "--publication", "p",        "--drain"};
  output_of(ours);
  db.execute(sql("SELECT pg_create_logical_replication_slot('plain', 'pgoutput')"));
  const auto insert = [&](std::int64_t count) {
    for (int table = 0; table < shape.tables; ++table) {
      db.execute(sql("INSERT INTO {} SELECT FROM generate_series(1, {})",
                     Identifier{fmt::format("t{}", table)}, count / shape.tables));
    }
  };
  insert(rows);
  const Lsn end = db.value<Lsn>(sql("SELECT pg_current_wal_lsn()"));
  const Cost theirs = cost_of_running(
      {"pg_recvlogical", "-d", server.conninfo("archived"), "-S", "plain", "--start", "-E",
       end.text(), "-o", "proto_version=1", "-o", "publication_names=p", "-f", folder / "plain"},
      "/dev/null");
  const Cost usual = cost_of_running(ours, "/dev/null");
  insert(10 * rows);
  const Cost large = cost_of_running(ours, "/dev/null");
  const std::string stored = fmt::format(
      "count stored {}\n", (rows / shape.tables + 10 * rows / shape.tables) * shape.tables);
  if (read_file(folder / "out/_cleave/slots/cleave_archive_p/_state").find(stored) ==
      std::string::npos) {
    throw Error(sqlstate::kDataCorrupted, "cleave archive did not store each row");
  }
  fs::remove_all(folder);
  wait_until(db, sql("SELECT NOT bool_or(active) FROM pg_replication_slots WHERE database = "
                     "current_database()"));
  db.execute(sql(
      "SELECT pg_drop_replication_slot('plain'), pg_drop_replication_slot('cleave_archive_p')"));
  const std::string name = "cleave archive of a publication, " + shape.name();
  return {{name, "s", usual.seconds, "pg_recvlogical to a file", theirs.seconds},
          {name + ": peak memory, ten times the backlog", "MB", large.megabytes,
           "the usual backlog", usual.megabytes, kMemory}};
}

}  // namespace

std::vector<Figure> archive(const Server& server, const LoadOptions& load) {
  std::vector<Figure> figures;
  for (const Shape shape : kShapes) {
    std::ranges::copy(from_topic(shape), std::back_inserter(figures));
    std::ranges::copy(from_publication(server, shape, load.rows / 5 / shape.columns),
                      std::back_inserter(figures));
  }
  return figures;
}

}  // namespace cleave::test
