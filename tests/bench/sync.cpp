// cleave sync against one prepared statement per change, and against a bare COPY.

#include <libpq-fe.h>

#include <array>
#include <random>

#include "bench/cost.h"
#include "bench/scenarios.h"
#include "pq/copy_in.h"
#include "support/mock_kafka.h"
#include "support/results.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

// The mock broker keeps about 5 MB of a partition.
constexpr std::int64_t kMessagesPerPartition = 20'000;
constexpr std::size_t kTransactionSize = 50'000;
constexpr const char* kTime = "2024-05-06 07:08:09";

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

pq::Connection empty_target(const Server& server) {
  pq::Connection db = server.connect();
  db.execute(sql(R"(DROP SCHEMA IF EXISTS cleave_sync CASCADE; DROP TABLE IF EXISTS synced;
      CREATE TABLE synced (id bigint PRIMARY KEY, amount bigint, note text, at timestamp))"));
  db.execute(sql("CHECKPOINT"));
  return db;
}

std::string digest(const Server& server) {
  pq::Connection db = server.connect();
  return text_of(db, sql("SELECT count(*), sum(hashtext(s::text)) FROM synced s"));
}

Cost cost_of_sync(const Server& server, const std::vector<Change>& changes) {
  MockKafka kafka;
  const auto partitions = static_cast<int>(std::ssize(changes) / kMessagesPerPartition + 1);
  kafka.create_topic("maxwell", partitions);
  std::vector<KafkaMessage> messages;
  for (const Change& change : changes) {
    messages.push_back(
        {std::nullopt,
         fmt::format(R"({{"database":"shop","table":"t","type":"{}","ts":1714979289,)"
                     R"("data":{{"id":{},"amount":{},"note":"{}","at":"{}"}}}})",
                     change.type, change.id, change.amount, note_of(change), kTime),
         static_cast<int>(change.id / 10 % partitions)});
    if (messages.size() == 200'000 || &change == &changes.back()) {
      kafka.produce("maxwell", std::exchange(messages, {}));
    }
  }
  const std::filesystem::path folder = new_folder();
  write_file(folder / "s.properties", "shop.t = public.synced");
  write_file(folder / "config.properties",
             fmt::format(R"(target.url = jdbc:postgresql://127.0.0.1:{}/postgres
                            target.user = postgres
                            state.server.port = 0
                            data_source = s
                            s.type = maxwell
                            s.kafka.topic = maxwell
                            s.kafka.server = {})",
                         server.port(), kafka.brokers()));
  empty_target(server);
  return cost_of_running({"cleave", "sync", "--config", folder / "config.properties", "--drain"},
                         "/dev/null");
}

double seconds_since(Deadline began) {
  return std::chrono::duration<double>(Clock::now() - began).count();
}

double seconds_of_statements(const Server& server, const std::vector<Change>& changes) {
  pq::Connection db = empty_target(server);
  db.execute(sql(R"(
      PREPARE put (bigint, bigint, text, timestamp) AS INSERT INTO synced VALUES ($1, $2, $3, $4)
          ON CONFLICT (id) DO UPDATE SET amount = $2, note = $3, at = $4;
      PREPARE remove (bigint) AS DELETE FROM synced WHERE id = $1)"));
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

// A row for each change.
double seconds_of_copy(const Server& server, const std::vector<Change>& changes) {
  std::string rows;
  for (const Change& change : changes) {
    rows += fmt::format("{0}\t{0}\t{1}\t{2}\n", change.amount, note_of(change), kTime);
  }
  pq::Connection db = empty_target(server);
  const Deadline began = Clock::now();
  pq::CopyIn copy(db, pq::plain_waiter(), sql("COPY synced FROM STDIN"));
  copy.write(rows);
  copy.finish();
  return seconds_since(began);
}

}  // namespace

std::vector<Figure> sync_from_kafka(const Server& server, const LoadOptions& load) {
  const std::vector<Change> changes = mixed_stream(load.rows / 4);
  const double statements = seconds_of_statements(server, changes);
  const std::string expected = digest(server);
  const Cost usual = cost_of_sync(server, changes);
  if (digest(server) != expected) throw Error(sqlstate::kDataCorrupted, "sync gave other rows");
  const double copy = seconds_of_copy(server, changes);
  const Cost tenfold = cost_of_sync(server, mixed_stream(10 * std::ssize(changes)));
  server.connect().execute(sql("DROP SCHEMA cleave_sync CASCADE; DROP TABLE synced"));
  const auto count = static_cast<double>(changes.size());
  return {{"cleave sync, a mixed stream", "changes/s", count / usual.seconds, "prepared statements",
           count / statements, at_least_times(10)},
          {"cleave sync, time", "s", usual.seconds, "bare COPY", copy, at_most_times(2)},
          {"cleave sync peak memory, tenfold backlog", "MB", tenfold.megabytes, "usual backlog",
           usual.megabytes, Target{.limit = 512}}};
}

}  // namespace cleave::test
