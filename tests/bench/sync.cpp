// cleave sync against one prepared statement per change, and against a bare COPY.

#include <libpq-fe.h>

#include <array>
#include <random>

#include "bench/cost.h"
#include "bench/scenarios.h"
#include "core/pq/copy_in.h"
#include "support/mock_kafka.h"
#include "support/results.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

// The mock broker keeps about 5 MB of a partition.
constexpr std::size_t kBytesPerPartition = 3'000'000;
constexpr std::size_t kTransactionSize = 50'000;
constexpr const char* kTime = "2024-05-06 07:08:09";

constexpr int kNarrow = 4;

struct Layout {
  int columns;
  int tables;
};

struct Change {
  const char* type;
  std::int64_t id;
  std::int64_t amount;
};

// Six inserts to three updates and one delete, of rows chosen evenly among all so far.
std::vector<Change> mixed_stream(std::int64_t count) {
  std::mt19937_64 random(1);
  std::vector<Change> changes;
  std::vector<std::int64_t> live;
  for (std::int64_t at = 0; at < count; ++at) {
    if (at % 10 < 6) {
      changes.push_back({"insert", live.emplace_back(at), at});
      continue;
    }
    std::swap(live[random() % live.size()], live.back());
    changes.push_back({at % 10 < 9 ? "update" : "delete", live.back(), at});
    if (at % 10 == 9) live.pop_back();
  }
  return changes;
}

std::string note_of(const Change& change) { return fmt::format("note {:020}", change.amount); }

Identifier table_named(std::int64_t number) { return {fmt::format("t{}", number)}; }

pq::Connection empty_target(const Server& server, Layout layout) {
  pq::Connection db = server.connect();
  db.execute(sql("DROP SCHEMA IF EXISTS cleave_sync, synced CASCADE; CREATE SCHEMA synced"));
  db.execute(sql("SET search_path = synced"));
  std::vector<Sql> columns{sql("id bigint PRIMARY KEY, amount bigint, note text, at timestamp")};
  for (int column = kNarrow; column < layout.columns; ++column) {
    columns.push_back(sql("{} {}", Identifier{fmt::format("c{}", column)},
                          column % 2 == 0 ? sql("bigint") : sql("text")));
  }
  for (int table = 0; table < layout.tables; ++table) {
    db.execute(sql("CREATE TABLE {} ({})", table_named(table), columns));
  }
  db.execute(sql("CHECKPOINT"));
  return db;
}

std::string digest(const Server& server, Layout layout) {
  pq::Connection db = server.connect();
  std::string all;
  for (int table = 0; table < layout.tables; ++table) {
    all += text_of(
        db, sql("SELECT count(*), sum(hashtext(s::text)) FROM synced.{} s", table_named(table)));
  }
  return all;
}

std::string message_of(const Change& change, Layout layout) {
  std::string text = fmt::format(R"({{"database":"shop","table":"t{}","type":"{}","ts":1714979289,)"
                                 R"("data":{{"id":{},"amount":{},"note":"{}","at":"{}")",
                                 change.id % layout.tables, change.type, change.id, change.amount,
                                 note_of(change), kTime);
  for (int column = kNarrow; column < layout.columns; ++column) {
    text += fmt::format(R"(,"c{0}":{1}{2}{1})", column, column % 2 == 0 ? "" : "\"",
                        change.amount + column);
  }
  return text + "}}";
}

// One table is spread by key, and many by table.
Cost cost_of_sync(const Server& server, const std::vector<Change>& changes, Layout layout) {
  MockKafka kafka;
  const std::size_t size = message_of(changes.back(), layout).size();
  const auto partitions = static_cast<int>(changes.size() * size / kBytesPerPartition + 1);
  kafka.create_topic("maxwell", partitions);
  std::vector<KafkaMessage> messages;
  for (const Change& change : changes) {
    const std::int64_t spread = layout.tables > 1 ? change.id % layout.tables : change.id / 10;
    messages.push_back(
        {std::nullopt, message_of(change, layout), static_cast<int>(spread % partitions)});
    if (messages.size() * size > 30'000'000 || &change == &changes.back()) {
      kafka.produce("maxwell", std::exchange(messages, {}));
    }
  }
  const std::filesystem::path folder = new_folder();
  std::string mappings;
  for (int table = 0; table < layout.tables; ++table) {
    mappings += fmt::format("shop.t{0} = synced.t{0}\n", table);
  }
  write_file(folder / "s.properties", mappings);
  write_file(folder / "config.properties",
             fmt::format(R"(target.url = jdbc:postgresql://127.0.0.1:{}/postgres
                            target.user = postgres
                            state.server.port = 0
                            data_source = s
                            s.type = maxwell
                            s.kafka.topic = maxwell
                            s.kafka.server = {})",
                         server.port(), kafka.brokers()));
  empty_target(server, layout);
  return cost_of_running({"cleave", "sync", "--config", folder / "config.properties", "--drain"},
                         "/dev/null");
}

double seconds_since(Deadline began) {
  return std::chrono::duration<double>(Clock::now() - began).count();
}

double seconds_of_statements(const Server& server, const std::vector<Change>& changes) {
  pq::Connection db = empty_target(server, {kNarrow, 1});
  db.execute(sql(R"(
      PREPARE put (bigint, bigint, text, timestamp) AS INSERT INTO t0 VALUES ($1, $2, $3, $4)
          ON CONFLICT (id) DO UPDATE SET amount = $2, note = $3, at = $4;
      PREPARE remove (bigint) AS DELETE FROM t0 WHERE id = $1)"));
  const Deadline began = Clock::now();
  db.execute(sql("BEGIN"));
  std::size_t done = 0;
  for (const Change& change : changes) {
    const std::array texts{std::to_string(change.id), std::to_string(change.amount),
                           note_of(change)};
    const std::array values{texts[0].c_str(), texts[1].c_str(), texts[2].c_str(), kTime};
    const bool deletes = change.type == std::string_view("delete");
    PQclear(PQexecPrepared(db.native(), deletes ? "remove" : "put", deletes ? 1 : 4, values.data(),
                           nullptr, nullptr, 0));
    if (++done % kTransactionSize == 0) db.execute(sql("COMMIT; BEGIN"));
  }
  db.execute(sql("COMMIT"));
  return seconds_since(began);
}

double seconds_of_copy(const Server& server, const std::vector<Change>& inserts, Layout layout) {
  std::vector<std::string> tables(layout.tables);
  for (const Change& change : inserts) {
    std::string& rows = tables[change.id % layout.tables];
    rows += fmt::format("{}\t{}\t{}\t{}", change.id, change.amount, note_of(change), kTime);
    for (int column = kNarrow; column < layout.columns; ++column) {
      rows += fmt::format("\t{}", change.amount + column);
    }
    rows += '\n';
  }
  pq::Connection db = empty_target(server, layout);
  const Deadline began = Clock::now();
  for (int table = 0; table < layout.tables; ++table) {
    pq::CopyIn copy(db, pq::plain_waiter(), sql("COPY {} FROM STDIN", table_named(table)));
    copy.write(tables[table]);
    copy.finish();
  }
  return seconds_since(began);
}

std::vector<Change> inserts(std::int64_t count) {
  std::vector<Change> changes;
  changes.reserve(count);
  for (std::int64_t id = 0; id < count; ++id) changes.push_back({"insert", id, id});
  return changes;
}

Cost checked_cost_of_sync(const Server& server, const std::vector<Change>& changes, Layout layout) {
  const std::string expected = digest(server, layout);
  const Cost cost = cost_of_sync(server, changes, layout);
  if (digest(server, layout) == expected) return cost;
  throw Error(sqlstate::kDataCorrupted, "sync gave other rows");
}

}  // namespace

std::vector<Figure> sync_from_kafka(const Server& server, const LoadOptions& load) {
  const std::vector<Change> changes = mixed_stream(load.rows / 4);
  const double statements = seconds_of_statements(server, changes);
  const Cost mixed = checked_cost_of_sync(server, changes, {kNarrow, 1});
  const auto count = static_cast<double>(changes.size());
  std::vector<Figure> figures{{"cleave sync, a mixed stream", "changes/s", count / mixed.seconds,
                               "prepared statements", count / statements, at_least_times(10)}};
  for (const Layout layout : {Layout{kNarrow, 1}, {50, 1}, {kNarrow, 200}, {50, 200}}) {
    const std::int64_t rows = load.rows / (layout.columns == kNarrow ? 4 : 16);
    const double copy = seconds_of_copy(server, inserts(rows), layout);
    const Cost usual = checked_cost_of_sync(server, inserts(rows), layout);
    const Cost tenfold = cost_of_sync(server, inserts(10 * rows), layout);
    const std::string name = fmt::format("cleave sync, {} columns, {}", layout.columns,
                                         layout.tables == 1 ? "one table" : "200 tables");
    figures.push_back({name, "s", usual.seconds, "bare COPY", copy, at_most_times(1.3)});
    figures.push_back({name + ", peak memory, tenfold backlog", "MB", tenfold.megabytes,
                       "usual backlog", usual.megabytes, Target{.limit = 256}});
  }
  server.connect().execute(sql("DROP SCHEMA cleave_sync, synced CASCADE"));
  return figures;
}

}  // namespace cleave::test
