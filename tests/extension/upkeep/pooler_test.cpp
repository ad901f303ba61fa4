// PgBouncer in transaction mode, in front of the coordinator.

#include <gmock/gmock.h>

#include <csignal>

#include "extension/reshard/inspection.h"
#include "extension/reshard/job_control.h"
#include "support/cluster.h"
#include "support/installation.h"
#include "support/sandbox.h"
#include "support/write_load.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

// It listens on a socket in a folder of its own, and every client logs in as "postgres".
class PgBouncer {
 public:
  PgBouncer(const NodeDatabase& database, int pool_size, const std::string& more_settings = "") {
    const pq::Address server = database.address();
    write_file(home_ / "pgbouncer.ini",
               fmt::format(R"([databases]
pooled = host={} port={} dbname={} user=postgres
[pgbouncer]
unix_socket_dir = {}
listen_port = 6432
auth_type = any
pool_mode = transaction
default_pool_size = {}
server_round_robin = 1
{}
)",
                           server.at("host"), server.at("port"), database.name(), home_.string(),
                           pool_size, more_settings));
    process_.emplace(command(database.server()), home_ / "log", home_ / "log");
    wait_until("PgBouncer listens", [&] {
      const std::string log = read_file(home_ / "log");
      if (!process_->running()) throw Error(sqlstate::kCannotConnect, "no PgBouncer: {}", log);
      return log.find("process up") != std::string::npos;
    });
  }
  PgBouncer(const PgBouncer&) = delete;
  PgBouncer& operator=(const PgBouncer&) = delete;
  ~PgBouncer() { process_->signal(SIGKILL); }

  pq::Address address() const {
    return {{"host", home_}, {"port", "6432"}, {"dbname", "pooled"}, {"user", "postgres"}};
  }
  pq::Connection connect() const { return pq::Connection(address()); }

 private:
  Command command(const Server& server) const {
    constexpr const char* kDebians = "/usr/sbin/pgbouncer";
    return as_owner_of(
        server.data_directory(),
        {std::filesystem::exists(kDebians) ? kDebians : "pgbouncer", home_ / "pgbouncer.ini"});
  }

  std::filesystem::path home_ = new_folder();
  std::optional<Process> process_;
};

using Pooler = ClusterTest;

TEST_F(Pooler, CarriesJobsAndTheWritersThatRunDuringThem) {
  constexpr std::int64_t kRows = 2000;
  // DISCARD ALL follows every transaction.
  const PgBouncer pooler(database, 3, "server_reset_query_always = 1");
  pq::Connection client = pooler.connect();
  create_orders(client, kRows);
  WriteLoad load(pooler.address(), {.rows = kRows, .writers = 6, .writes_per_second = 300});

  run(client, distribute("orders", "id", 2));
  load.wait_for_writes(30);
  const JobId job = run_until_ready(client, split_first_shard_across("orders"));
  pq::Connection other = pooler.connect();
  other.execute(sql("SELECT cleave.pause({})", job));
  load.wait_for_writes(30);
  client.execute(sql("SELECT cleave.resume({})", job));
  EXPECT_EQ(text_of(other, sql("SELECT * FROM cleave.verify({})", job)), "");
  cut_over(other, job);
  load.wait_for_writes(30);
  const auto move = client.value<JobId>(
      sql("SET LOCAL cleave.max_workers = 1; {}", move_first_shard("orders", 0).call()));
  load.wait_for_writes(30);

  const LoadReport report = load.stop();
  EXPECT_EQ(report.failures, 0) << report.first_failure;
  EXPECT_EQ(load.wrong_rows(client), 0);
  EXPECT_EQ(layout_of(client, "orders"), "2/1 4/0 4/2");
  EXPECT_EQ(text_of(db, sql("SELECT max_workers FROM cleave_internal.job WHERE job_id = {}", move)),
            "1");
  EXPECT_EQ(leftovers_in(db), "");
  EXPECT_THAT(output_of({"cleave", "status",
                         fmt::format("host={} port=6432 dbname=pooled user=postgres",
                                     pooler.address().at("host"))}),
              HasSubstr("orders"));
}

// With a pool of one, each client gets the backend, the links and the plans of the one before.
TEST_F(Pooler, LeavesNothingOfOneClientToTheNext) {
  db.execute(sql(R"(
      CREATE ROLE tenant;
      CREATE TABLE t (id int PRIMARY KEY, who name DEFAULT current_user, at timestamptz);
      CREATE TABLE secret (id int);
      GRANT ALL ON t TO tenant;
      ALTER TABLE t ENABLE ROW LEVEL SECURITY;
      CREATE POLICY own ON t USING (who = current_user);
      INSERT INTO t (id, at) SELECT g, '2026-01-01 23:00+00' FROM generate_series(1, 8) g;
      SELECT create_distributed_table('t', 'id', shard_count => 2),
             create_distributed_table('secret', 'id'))"));
  const PgBouncer pooler(database, 1);
  pq::Connection first = pooler.connect();
  pq::Connection second = pooler.connect();
  const Sql backend = sql("SELECT pg_backend_pid()");
  ASSERT_EQ(text_of(first, backend), text_of(second, backend));
  const auto as_tenant = [](const Sql& statement) {
    return sql("SET LOCAL ROLE tenant; {}", statement);
  };

  for (const Sql& count :
       {sql("SELECT count(*) FROM t"), sql("SELECT count(*) FROM t WHERE id = 1"),
        sql("WITH u AS (UPDATE t SET at = at RETURNING 1) SELECT count(*) FROM u")}) {
    const std::string all = text_of(first, count);
    EXPECT_EQ(text_of(second, as_tenant(count)), "0");
    EXPECT_EQ(text_of(first, count), all);
    EXPECT_NE(all, "0");
  }
  first.execute(sql("INSERT INTO secret VALUES (1)"));
  EXPECT_EQ(error_of(second, as_tenant(sql("INSERT INTO secret VALUES (1)"))).state(),
            sqlstate::kInsufficientPrivilege);

  // PgBouncer keeps each client's time zone.
  const Sql new_year = sql("SELECT count(*) FROM t WHERE at::date = '2026-01-01'");
  second.execute(sql("SET TimeZone = 'Asia/Tokyo'"));
  EXPECT_EQ(text_of(first, new_year), "8");
  EXPECT_EQ(text_of(second, new_year), "0");

  first.execute(sql("SET LOCAL cleave.async_insert = on; INSERT INTO secret VALUES (2)"));
  EXPECT_EQ(
      text_of(second, sql("INSERT INTO secret VALUES (3); SELECT * FROM secret WHERE id = 3")),
      "3");
  second.execute(sql("SELECT cleave.flush()"));

  // The worker's session takes the client's timeout, and must give it up again.
  db.execute(sql("BEGIN; UPDATE t SET at = NULL WHERE id = 1"));
  const Sql write = sql("UPDATE t SET at = now() WHERE id = 1");
  EXPECT_EQ(error_of(first, sql("SET LOCAL lock_timeout = 1; {}", write)).state(),
            sqlstate::kLockNotAvailable);
  second.send(write);
  wait_until_blocked_on_a_worker();
  db.execute(sql("COMMIT"));
  second.finish();

  first.execute(sql("BEGIN; DELETE FROM t"));
  error_of(first, sql("SELECT 1 / 0"));
  first.execute(sql("ROLLBACK"));
  second.execute(sql("UPDATE t SET at = NULL"));
  // A block that has ended does not make the next client's call one under a lock.
  second.execute(sql("CREATE TABLE online AS SELECT 1 AS id"));
  run(second, distribute("online", "id", 2));
  EXPECT_EQ(text_of(first, sql(R"(
      SELECT (SELECT count(*) FROM t WHERE at IS NULL), (SELECT count(*) FROM secret),
             (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
             (SELECT count(*) FROM pg_prepared_statements),
             (SELECT string_agg(name, ',') FROM pg_settings
              WHERE source = 'session' AND name NOT IN ('TimeZone', 'application_name')))")),
            "8|3|0|0|NULL");
}

}  // namespace
}  // namespace cleave::test
