#include "extension/capture/counter_load.h"

#include <random>

#include "support/wait.h"

namespace cleave::test::cdc {
namespace {

// Few, so that each row changes shortly before and after every cutover.
constexpr unsigned kIds = 40;
constexpr Milliseconds kPause{8};

Sql random_write(std::minstd_rand& random) {
  const auto id = random() % kIds + 1;
  switch (random() % 8) {
    case 0:
      return sql("DELETE FROM counters WHERE id = {}", id);
    case 1:
    case 2:
      // Mostly on several nodes, and so committed in two phases.
      return sql("UPDATE counters SET n = n + 1 WHERE id BETWEEN {} AND {}", id, id + 3);
    default:
      return sql(
          "INSERT INTO counters AS c (id) VALUES ({}) ON CONFLICT (id) DO UPDATE SET n = c.n + 1",
          id);
  }
}

}  // namespace

void create_counters(Session& session) {
  session.execute(sql(R"(
      CREATE TABLE counters (gone int, id int PRIMARY KEY, n int NOT NULL DEFAULT 0,
          tag text NOT NULL DEFAULT md5(random()::text), body text DEFAULT repeat(md5(random()::text), 70));
      ALTER TABLE counters DROP gone, ALTER body SET STORAGE external;
      CREATE UNIQUE INDEX by_tag ON counters (tag, id))"));
}

CounterLoad::CounterLoad(pq::Address address)
    : address_(std::move(address)), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void CounterLoad::wait_for_changes(int count) const {
  const int goal = changes_ + count;
  wait_until("the writer goes on", [&] { return changes_ >= goal; });
}

int CounterLoad::stop() {
  thread_.request_stop();
  thread_.join();
  return changes_;
}

void CounterLoad::run(const std::stop_token& stop) {
  std::minstd_rand random;
  std::optional<pq::Connection> connection;
  for (; !stop.stop_requested(); std::this_thread::sleep_for(kPause)) {
    try {
      if (!connection) connection.emplace(address_);
      changes_ +=
          static_cast<int>(connection->query(sql("{} RETURNING 1", random_write(random))).size());
    } catch (const Error&) {
      ++failures_;
      connection.reset();
    }
  }
}

}  // namespace cleave::test::cdc
