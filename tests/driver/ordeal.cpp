#include "driver/ordeal.h"

#include <array>
#include <iostream>
#include <random>

#include "extension/reshard/job_control.h"

namespace cleave::test {
namespace {

constexpr int kWriters = 2;
constexpr int kIds = 60;
constexpr Milliseconds kPause{10};

// A statement can outlast the restart of a worker that it has yet to reach.
bool is_outage(const Error& error) {
  return error.message().ends_with("no longer keeps the snapshot") ||
         error.state().in_class_of(sqlstate::kConnectionFailure) ||
         error.state().in_class_of(sqlstate::kAdminShutdown);
}

// The first two statements wait for a transaction on this id that is still prepared on a worker,
// and whose changes the twin shows already.
Sql random_change(std::mt19937& random, int id, const std::string& schema) {
  const QualifiedName counters{schema, "counters"};
  const QualifiedName events{schema, "events"};
  const std::array changes{
      sql("DELETE FROM {} WHERE id = {}", counters, id),
      sql("INSERT INTO {} VALUES ({}, 0, 'twin'), ({}, 0, 'twin')", events, id, id),
      sql("UPDATE {} SET n = n + 1 WHERE id = {} AND kind = 'twin'", events, id),
      sql("DELETE FROM {} WHERE id = {} AND kind = 'twin' AND n > 0", events, id)};
  return sql(
      R"(INSERT INTO {} AS c VALUES ({}, 0) ON CONFLICT (id) DO UPDATE SET n = c.n + 1;
         UPDATE {} SET n = n + 1 WHERE id = {} AND kind = 'anchor'; {})",
      counters, id, events, id, changes.at(random() % changes.size()));
}

}  // namespace

Ordeal::Ordeal(int worker_count)
    : ClusterTest({.workers = worker_count, .own_servers = ServerOptions{}}),
      workers(worker_count) {
  create_tables(db);
  run(db, distribute("counters", "id", 2));
  run(db, distribute_with("events", "id", "counters"));
}

// A writer may be waiting for a lock that nobody is going to release.
Ordeal::~Ordeal() {
  if (writers_.empty()) return;
  try {
    std::cout << cluster.logs();
    database.server().crash();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
}

void Ordeal::create_tables(Session& session) {
  session.execute(sql(R"(
      CREATE TABLE counters (id int PRIMARY KEY, n int);
      CREATE TABLE events (id int, n int, kind text);
      ALTER TABLE events REPLICA IDENTITY FULL)"));
}

void Ordeal::fill_tables() {
  db.execute(sql("CREATE SCHEMA plain; BEGIN; SET LOCAL search_path = plain"));
  create_tables(db);
  db.execute(sql(R"(
      INSERT INTO counters SELECT generate_series(0, 999), 0;
      INSERT INTO events SELECT id, 0, 'anchor' FROM counters;
      INSERT INTO public.counters TABLE counters; INSERT INTO public.events TABLE events; COMMIT)"));
}

void Ordeal::start_writers(unsigned seed) {
  for (int writer = 0; writer < kWriters; ++writer) {
    writers_.emplace_back([=, this](const std::stop_token& stop) { write(stop, writer, seed); });
  }
}

void Ordeal::write(const std::stop_token& stop, int writer, unsigned seed) {
  std::mt19937 random(seed * kWriters + writer);
  std::optional<pq::Connection> connection;
  for (; !stop.stop_requested(); std::this_thread::sleep_for(kPause)) {
    const int id = static_cast<int>(random() % kIds) * kWriters + writer;
    const int receipt = ++last_receipt_;
    // By itself, a receipt commits in one phase.
    Sql statements = sql("INSERT INTO events VALUES ({}, {}, 'receipt')", id, receipt);
    if (random() % 3 != 0) {
      std::mt19937 same = random;
      statements = sql("{}; {}; {}", random_change(random, id, "public"),
                       random_change(same, id, "plain"), statements);
    }
    try {
      if (!connection) connection.emplace(database.address());
      connection->execute(statements);
      const std::scoped_lock lock(mutex_);
      acknowledged_.insert(receipt);
      ++writes_;
    } catch (const Error& error) {
      EXPECT_TRUE(is_outage(error)) << error.state() << " " << error.what();
      connection.reset();
    }
  }
}

void Ordeal::wait_for_writes(int count) const {
  const int goal = writes_ + count;
  wait_until("the writers go on", [&] { return writes_ >= goal; });
}

void Ordeal::stop_writers() {
  writers_.clear();
  for (int node = 0; node <= workers; ++node) {
    wait_until("no transaction is prepared",
               [&] { return ask(sql("TABLE pg_prepared_xacts"), node).empty(); });
  }
}

Rows Ordeal::ask(const Sql& statement, int node) const {
  Rows rows;
  wait_until(statement.text(), [&] {
    try {
      rows = worker(node).query(statement);
      return true;
    } catch (const Error& error) {
      if (!is_outage(error)) throw;
      return false;
    }
  });
  return rows;
}

std::string Ordeal::state_of_job(JobId job) const {
  return text_of(
      ask(sql("SELECT concat_ws(': ', state, error) FROM cleave.jobs WHERE job_id = {}", job)));
}

void Ordeal::crash(int node) const {
  cluster.node(node).server().crash();
  cluster.node(node).server().start();
}

void Ordeal::expect_every_row() const {
  for (const Sql& rows : {sql("counters"), sql("events WHERE kind <> 'receipt'")}) {
    EXPECT_EQ(text_of(ask(sql(
                  R"(WITH live AS (SELECT * FROM public.{}), twin AS (SELECT * FROM plain.{})
                     SELECT 'extra', * FROM (TABLE live EXCEPT ALL TABLE twin) r UNION ALL
                     SELECT 'lost', * FROM (TABLE twin EXCEPT ALL TABLE live) r)",
                  rows, rows))),
              "");
  }
  std::set<int> found;
  for (const Row& row : ask(sql("SELECT n FROM events WHERE kind = 'receipt'"))) {
    EXPECT_TRUE(found.insert(row.get<int>(0)).second) << "doubled receipt " << row.get<int>(0);
  }
  for (const int receipt : acknowledged_) {
    EXPECT_TRUE(found.contains(receipt)) << "lost receipt " << receipt;
  }
}

void Ordeal::expect_nothing_left() const {
  for (int node = 0; node <= workers; ++node) {
    SCOPED_TRACE(fmt::format("node {}", node));
    EXPECT_EQ(text_of(ask(sql(R"(
        SELECT slot_name::text FROM pg_replication_slots WHERE slot_name <> 'follower'
        UNION ALL SELECT roname FROM pg_replication_origin
        UNION ALL SELECT pubname FROM pg_publication WHERE pubname ~ '^cleave_job'
        UNION ALL SELECT rolname FROM pg_roles WHERE rolname ~ '^cleave')"),
                          node)),
              "");
    // Only shards and scratch tables have digits in their names.
    EXPECT_EQ(
        text_of(ask(sql(R"(SELECT count(*) FROM pg_class
                                 WHERE oid >= 16384 AND relkind IN ('r', 'f') AND relname ~ '\d')"),
                    node)),
        text_of(ask(sql("SELECT count(*) FROM cleave.shards WHERE {} IN (0, node_id)", node))));
  }
}

}  // namespace cleave::test
