// SERIALIZABLE on tables whose shards are on workers, beside the same on plain tables.

#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "extension/reshard/inspection.h"
#include "extension/reshard/job_control.h"
#include "support/cluster.h"
#include "support/process.h"

namespace cleave::test {
namespace {

// In a statement, @ stands for a tenant.
constexpr std::array kReadsOfATenant{
    "SELECT sum(v) FROM t WHERE tenant = @",
    "SELECT * FROM t WHERE tenant IN (@, 99)",
    "SELECT * FROM t JOIN tenants USING (tenant) WHERE tenants.tenant = @",
    // Workers do not run these whole.
    "SELECT * FROM t WHERE @::bigint = tenant AND random() < 2",
    "SELECT * FROM t WHERE tenant = ANY (ARRAY[99, NULL, @]) AND random() < 2",
    "SELECT g, (SELECT count(*) FROM t WHERE tenant = g AND random() < 2) "
    "FROM (VALUES (99), (@)) given (g)",
    "UPDATE t SET v = 0 WHERE tenant = @ AND v < -1000",
    "DELETE FROM t WHERE tenant = @ AND v < random() - 1000",
};
constexpr std::array kReadsOfAll{
    "SELECT sum(v) FROM t",
    "TABLE t",
    "SELECT * FROM t WHERE tenant = @ OR v < 0",
    "COPY t TO PROGRAM 'cat >/dev/null'",
};
constexpr std::array kWritesOfATenant{
    "INSERT INTO t VALUES (@, 9, 1)",
    "INSERT INTO t SELECT @, g, 1 FROM generate_series(8, 9) g",
    "INSERT INTO t VALUES (@, 8, 1), (@, 9, 1) ON CONFLICT DO NOTHING",
    "COPY t FROM PROGRAM 'echo @,9,1' (FORMAT csv)",
    "SET LOCAL cleave.async_insert = on; INSERT INTO t VALUES (@, 9, 1)",
    "UPDATE t SET v = v + 1 WHERE tenant = @",
    "UPDATE t SET v = v + random() WHERE tenant = @",
    "UPDATE t SET tenant = 50 + tenant WHERE tenant = @",
    "UPDATE t SET tenant = @, id = 9 WHERE tenant = 20 + @ AND id = 1",
    "DELETE FROM t WHERE tenant = @",
    "DELETE FROM t WHERE tenant = @ AND random() < 2",
    "MERGE INTO t USING (SELECT) one ON tenant = @ AND id = 1 WHEN MATCHED THEN DELETE",
    "SAVEPOINT s; INSERT INTO t VALUES (@, 9, 1); RELEASE s",
};
constexpr std::array kWritesOfAll{"UPDATE t SET v = v + 1", "DELETE FROM t WHERE id = 1"};

constexpr const char* kBegin = "BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT";
constexpr const char* kRefill = R"(
    DELETE FROM t; DELETE FROM here;
    INSERT INTO t SELECT a, b, 100 FROM generate_series(1, 40) a, generate_series(1, 2) b)";

std::string of(std::string statement, int tenant) {
  for (std::size_t at = 0; (at = statement.find('@')) != std::string::npos;) {
    statement.replace(at, 1, std::to_string(tenant));
  }
  return statement;
}

struct Step {
  int session;
  std::string text;
};
using Schedule = std::vector<Step>;

// Each reads what the other writes. The second's read is of a table on the coordinator, so only
// `read` and `write` can close the cycle. The orders differ in who comes upon the other.
std::vector<Schedule> skews(const std::string& read, const std::string& write) {
  const Step look{1, "TABLE here"};
  const Step add{0, "INSERT INTO here VALUES (1)"};
  return {{{0, read}, look, {1, write}, add, {0, "COMMIT"}, {1, "COMMIT"}},
          {look, {1, write}, {1, "COMMIT"}, {0, read}, add, {0, "COMMIT"}}};
}

class Serializable : public ClusterTest {
 protected:
  explicit Serializable(const ClusterOptions& options = {}) : ClusterTest(options) {
    for (const char* schema : {"plain", "public"}) {
      db.execute(sql(R"(
          CREATE SCHEMA IF NOT EXISTS {};
          SET search_path = {};
          CREATE TABLE here (n int);
          CREATE TABLE rates (id int PRIMARY KEY, rate int);
          CREATE TABLE tenants (tenant int PRIMARY KEY, plan int);
          CREATE TABLE notes (tenant int REFERENCES tenants);
          CREATE TABLE t (gone int, tenant int, id int, v int, PRIMARY KEY (tenant, id));
          ALTER TABLE t DROP gone;
          INSERT INTO rates VALUES (1, 1), (2, 2);
          INSERT INTO tenants SELECT g, 0 FROM generate_series(1, 40) g;
          {})",
                     Identifier{schema}, Identifier{schema}, Sql::verbatim(kRefill)));
    }
    db.execute(sql(R"(BEGIN;
        SELECT create_distributed_table('t', 'tenant', shard_count => 2);
        SELECT create_distributed_table('tenants', 'tenant', colocate_with => 't');
        SELECT create_reference_table('rates');
        COMMIT)"));
    for (int count = 0; count < 3; ++count) sessions.push_back(cluster.connect());
  }

  // The first tenant on a node, or a later one.
  int tenant_on(int node, int skipped = 0) {
    return db.value<int>(sql(R"(
        SELECT g FROM generate_series(1, 20) g JOIN cleave.shards
            ON shard_id = get_shard_id_for_distribution_column('t', g)
        WHERE node_id = {} ORDER BY g OFFSET {} LIMIT 1)",
                             node, skipped));
  }

  // How many transactions get a serialization failure. Each has its snapshot before the first
  // step, unless it starts with a BEGIN of its own.
  int failures(const Schedule& schedule, const char* schema = "public") {
    db.execute(sql("SET search_path = {}; {}; RESET search_path", Identifier{schema},
                   Sql::verbatim(kRefill)));
    std::set<int> used;
    for (const auto& [session, text] : schedule) {
      if (!used.insert(session).second) continue;
      sessions[session].execute(sql("SET search_path = {}", Identifier{schema}));
      if (!text.starts_with("BEGIN")) sessions[session].execute(Sql::verbatim(kBegin));
    }
    std::set<int> failed;
    for (const auto& [session, text] : schedule) {
      if (failed.contains(session)) continue;
      try {
        sessions[session].execute(Sql::verbatim(text));
      } catch (const Error& error) {
        EXPECT_EQ(error.state(), sqlstate::kSerializationFailure) << text << ": " << error.what();
        sessions[session].execute(sql("ROLLBACK"));
        failed.insert(session);
      }
    }
    return static_cast<int>(failed.size());
  }

  void expect_one_failure(const Schedule& schedule) {
    EXPECT_EQ(failures(schedule, "plain"), 1);
    EXPECT_EQ(failures(schedule), 1);
    EXPECT_EQ(sorted_text_of(db, sql("SELECT tenant, id FROM t")),
              sorted_text_of(db, sql("SELECT tenant, id FROM plain.t")));
  }

  void expect_conflict(const std::string& read, const std::string& write) {
    SCOPED_TRACE(read + " against " + write);
    for (const Schedule& schedule : skews(read, write)) expect_one_failure(schedule);
  }

  void expect_no_conflict(const std::string& read, const std::string& write) {
    for (const Schedule& schedule : skews(read, write)) {
      EXPECT_EQ(failures(schedule), 0) << read << " against " << write;
    }
  }

  std::vector<pq::Connection> sessions;
};

TEST_F(Serializable, EveryKindOfReadConflictsWithAWriteOfItsTenantOnly) {
  const int tenant = tenant_on(1);
  for (const char* read : kReadsOfATenant) {
    expect_conflict(of(read, tenant), of(kWritesOfATenant[0], tenant));
    expect_no_conflict(of(read, tenant), of(kWritesOfATenant[0], tenant_on(1, 1)));
  }
  for (const char* read : kReadsOfAll) {
    expect_conflict(of(read, tenant), of(kWritesOfATenant[0], tenant));
    expect_no_conflict(of(read, tenant), "UPDATE tenants SET plan = plan + 1");
  }
}

TEST_F(Serializable, EveryKindOfWriteConflictsWithAReadOfItsTenantOnly) {
  const int tenant = tenant_on(2);
  const std::string read = of(kReadsOfATenant[0], tenant);
  for (const char* write : kWritesOfATenant) {
    expect_conflict(read, of(write, tenant));
    expect_no_conflict(read, of(write, tenant_on(2, 1)));
  }
  for (const char* write : kWritesOfAll) {
    expect_conflict(read, write);
    expect_conflict(kReadsOfAll[0], write);
  }
}

TEST_F(Serializable, WhatKeysAndRowLocksLookAtIsRead) {
  for (const char* read : {"INSERT INTO notes VALUES (1)",
                           "SELECT plan FROM tenants WHERE tenant = 1 FOR KEY SHARE"}) {
    expect_conflict(read, "UPDATE tenants SET plan = plan + 1 WHERE tenant = 1");
    expect_no_conflict(read, "UPDATE tenants SET plan = plan + 1 WHERE tenant = 2");
  }
  // One server lets these through.
  for (const char* read : {"INSERT INTO t VALUES (1, 1) ON CONFLICT DO NOTHING",
                           "INSERT INTO t VALUES (1, 1), (1, 2) ON CONFLICT DO NOTHING"}) {
    EXPECT_EQ(failures(skews(read, "DELETE FROM t WHERE tenant = 1").front()), 1) << read;
  }
  const std::string add = "INSERT INTO t VALUES (1, 9)";
  const std::string look = "SELECT FROM t WHERE tenant = 1 AND id = 9";
  expect_one_failure({{0, look}, {1, look}, {0, add}, {0, "COMMIT"}, {1, add}});
}

TEST_F(Serializable, APolicyKeepsTenantsApart) {
  db.execute(sql("CREATE ROLE lodger; GRANT USAGE ON SCHEMA plain TO lodger"));
  for (const Sql& table : {sql("plain.t"), sql("t")}) {
    db.execute(sql(R"(GRANT SELECT ON {} TO lodger; ALTER TABLE {} ENABLE ROW LEVEL SECURITY;
                      CREATE POLICY own ON {} USING (tenant = current_setting('app.tenant')::int))",
                   table, table, table));
  }
  const std::string read =
      of("SET LOCAL app.tenant = @; SET LOCAL ROLE lodger; TABLE t; RESET ROLE", tenant_on(1));
  expect_conflict(read, of(kWritesOfATenant[0], tenant_on(1)));
  expect_no_conflict(read, of(kWritesOfATenant[0], tenant_on(1, 1)));
}

TEST_F(Serializable, TablesWithPartitionsOrWithoutAKeyConflictToo) {
  db.execute(sql(R"(
      CREATE TABLE events (tenant text, day int) PARTITION BY RANGE (day);
      CREATE TABLE early (day int, tenant text);
      ALTER TABLE events ATTACH PARTITION early DEFAULT;
      CREATE TABLE log (tenant text, day int);
      BEGIN;
      SELECT create_distributed_table('events', 'tenant', shard_count => 2);
      SELECT create_distributed_table('log', NULL, 'random', shard_count => 2);
      COMMIT)"));
  for (const char* table : {"events", "log"}) {
    const std::string read = fmt::format("SELECT count(*) FROM {} WHERE tenant = 'a'", table);
    for (const Schedule& skew : skews(read, fmt::format("INSERT INTO {} VALUES ('a', 1)", table))) {
      EXPECT_EQ(failures(skew), 1) << table;
    }
  }
  expect_no_conflict("SELECT FROM events WHERE tenant = 'a'", "INSERT INTO events VALUES ('b', 1)");
}

TEST_F(Serializable, InsertsOfOneTenantDoNotConflict) {
  for (const char* write : {"INSERT INTO t VALUES (1, @)", "INSERT INTO t SELECT 1, @ LIMIT 1"}) {
    EXPECT_EQ(failures({{0, of(write, 8)}, {1, of(write, 9)}, {0, "COMMIT"}, {1, "COMMIT"}}), 0);
  }
}

TEST_F(Serializable, ReadsOfAReferenceTablesCopiesConflictWithItsWrites) {
  const std::string read = "SELECT sum(rate) FROM t JOIN rates USING (id) WHERE tenant = 1";
  ASSERT_THAT(text_of(db, Sql::verbatim("EXPLAIN " + read)),
              testing::ContainsRegex("Remote Query: [^\n]*rates"));
  expect_conflict(read, "UPDATE rates SET rate = rate + 1");
}

TEST_F(Serializable, ASkewAcrossNodesFailsWhereverTheShardsAre) {
  const int one = tenant_on(1);
  const int other = tenant_on(2);
  const auto expect_skew_to_fail = [&] {
    expect_one_failure({{0, of(kReadsOfATenant[0], one)},
                        {1, of(kReadsOfATenant[0], other)},
                        {0, of(kWritesOfATenant[0], other)},
                        {1, of(kWritesOfATenant[0], one)},
                        {0, "COMMIT"},
                        {1, "COMMIT"}});
  };
  expect_skew_to_fail();
  run(db, move_first_shard("t", 0));
  expect_skew_to_fail();
  for (const int node : {1, 2}) {
    pq::Connection there = worker(node);
    wait_until(there, sql("SELECT NOT EXISTS (SELECT FROM pg_prepared_xacts "
                          "WHERE database = current_database())"));
  }
}

TEST_F(Serializable, AReadOutlastsItsSavepointAndManyKeysBecomeTheTable) {
  const std::string write = of(kWritesOfATenant[0], 1);
  expect_conflict("SAVEPOINT s; " + of(kReadsOfATenant[0], 1) + "; ROLLBACK TO s", write);
  expect_conflict(
      "SELECT FROM t WHERE tenant = ANY (ARRAY(SELECT generate_series(3000, 1, -1)))"
      " AND random() < 2",
      write);
}

TEST_F(Serializable, AReadInASavepointIsNotLostWhenItsRowsMove) {
  sessions[0].execute(
      sql("{}; SET enable_seqscan = off; SAVEPOINT s;"
          "SELECT FROM plain.t WHERE tenant = 1; ROLLBACK TO s",
          Sql::verbatim(kBegin)));
  db.execute(sql("BEGIN; SELECT create_distributed_table('plain.t', 'tenant'); COMMIT"));
  db.execute(
      sql("{}; TABLE here; DELETE FROM plain.t WHERE tenant = 1; COMMIT", Sql::verbatim(kBegin)));
  const Error refusal = error_of(sessions[0], sql("INSERT INTO here VALUES (1); COMMIT"));
  EXPECT_EQ(refusal.state(), sqlstate::kSerializationFailure);
  EXPECT_THAT(refusal.what(), testing::HasSubstr("reshape"));
}

TEST_F(Serializable, TruncateAndDropAreWrites) {
  for (const char* write : {"TRUNCATE t", "DROP TABLE t"}) {
    for (const char* schema : {"plain", "public"}) {
      EXPECT_EQ(failures({{1, "TABLE here"},
                          {0, of(kReadsOfATenant[0], 1)},
                          {0, "INSERT INTO here VALUES (1); COMMIT"},
                          {1, write},
                          {1, "COMMIT"}},
                         schema),
                1)
          << write << " in " << schema;
    }
  }
}

// The first two transactions alone are serializable, but the report sees the later without the
// earlier.
TEST_F(Serializable, AReportThatWouldSeeAnImpossibleStateFailsOrWaits) {
  const std::string withdraw = of("UPDATE t SET v = v - 11 WHERE tenant = @", tenant_on(1));
  const std::string deposit = of("UPDATE t SET v = v + 20 WHERE tenant = @", tenant_on(2));
  const std::string total = kReadsOfAll[0];
  const Schedule start{{0, total}, {1, deposit}, {1, "COMMIT"}, {0, withdraw}};
  Schedule anomaly = start;
  anomaly.insert(anomaly.end(), {{2, "BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY; SELECT"},
                                 {0, "COMMIT"},
                                 {2, total},
                                 {2, "COMMIT"}});
  expect_one_failure(anomaly);

  ASSERT_EQ(failures(start), 0);
  pq::Connection& report = sessions[2];
  report.execute(sql("BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY DEFERRABLE"));
  report.send(Sql::verbatim(total));
  wait_until(db,
             sql("SELECT cardinality(pg_safe_snapshot_blocking_pids({})) > 0", report.backend()));
  sessions[0].execute(sql("COMMIT"));
  EXPECT_EQ(text_of(report.finish()), text_of(db, sql("SELECT sum(v) FROM plain.t")));
}

TEST_F(Serializable, AnImportedSnapshotConflictsWithWhatItDoesNotSee) {
  pq::Connection exporter = cluster.connect();
  exporter.execute(Sql::verbatim(kBegin));
  const auto snapshot = exporter.value<std::string>(sql("SELECT pg_export_snapshot()"));
  db.execute(sql("{}; TABLE here; INSERT INTO t VALUES (1, 9); COMMIT", Sql::verbatim(kBegin)));
  db.execute(
      sql("BEGIN ISOLATION LEVEL SERIALIZABLE; SET TRANSACTION SNAPSHOT {}", Text{snapshot}));
  EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM t WHERE tenant = 1")), "2");
  EXPECT_EQ(error_of(db, sql("INSERT INTO here VALUES (1); COMMIT")).state(),
            sqlstate::kSerializationFailure);
}

TEST_F(Serializable, ALoneSessionNeverFailsAndCanBeDumped) {
  for (const char* schema : {"plain", "public"}) {
    db.execute(sql("SET search_path = {}; SET default_transaction_isolation = serializable",
                   Identifier{schema}));
    int tenant = 0;
    for (const char* write : kWritesOfATenant) {
      db.execute(Sql::verbatim(of(fmt::format("BEGIN; TABLE t; {}; UPDATE rates SET rate = 3;"
                                              "INSERT INTO here SELECT count(*) FROM t; COMMIT",
                                              write),
                                  ++tenant)));
    }
  }
  EXPECT_EQ(sorted_text_of(db, sql("TABLE here")), sorted_text_of(db, sql("TABLE plain.here")));
  EXPECT_THAT(output_of({"pg_dump", "--serializable-deferrable", "--exclude-schema=plain",
                         database.conninfo()}),
              testing::HasSubstr("\n1\t9\t1\n"));
}

// Money may be taken from any of four places while their total covers it. Under REPEATABLE READ
// the total soon falls below zero.
TEST_F(Serializable, AnInvariantOverNodesAndTablesHoldsUnderLoad) {
  constexpr int kCommits = 200;
  db.execute(sql("UPDATE t SET v = 0; UPDATE rates SET rate = 0; INSERT INTO here VALUES (0)"));
  const std::array changes{
      of("UPDATE t SET v = v + {} WHERE tenant = @ AND id = 1", tenant_on(1)),
      of("INSERT INTO t VALUES (@, txid_current(), {})", tenant_on(2)),
      std::string{"UPDATE here SET n = n + {}"},
      std::string{"UPDATE rates SET rate = rate + {} WHERE id = 1"},
  };
  const Sql total = sql(R"(
      SELECT (SELECT sum(v) FROM t WHERE tenant = {}) + (SELECT sum(v) FROM t WHERE tenant = {})
          + (SELECT n FROM here)
          + (SELECT sum(rate) FROM t JOIN rates USING (id) WHERE tenant = 40))",
                        tenant_on(1), tenant_on(2));
  std::atomic<int> commits = 0;
  std::atomic<int> expected = 0;
  const auto client = [&](const std::string& change) {
    pq::Connection session = cluster.connect();
    while (commits < kCommits && !HasFailure()) {
      try {
        session.execute(Sql::verbatim(kBegin));
        const int seen = session.value<int>(total);
        const int amount = seen > 0 ? -1 : 1;
        session.execute(Sql::verbatim(fmt::format(fmt::runtime(change), amount)));
        session.execute(sql("COMMIT"));
        EXPECT_THAT(seen, testing::AnyOf(0, 1));
        expected += amount;
        ++commits;
      } catch (const Error& error) {
        EXPECT_EQ(error.state(), sqlstate::kSerializationFailure) << error.what();
        session.execute(sql("ROLLBACK"));
      }
    }
  };
  {
    std::vector<std::jthread> clients;
    clients.reserve(changes.size());
    for (const std::string& change : changes) clients.emplace_back(client, change);
  }
  EXPECT_EQ(db.value<int>(total), expected);
}

TEST_F(Serializable, TenantsDoNotFailEachOtherUnderLoad) {
  {
    std::vector<std::jthread> clients;
    for (int tenant = 1; tenant <= 4; ++tenant) {
      clients.emplace_back([&, tenant] {
        pq::Connection session = cluster.connect();
        const Sql work = Sql::verbatim(of(R"(
            BEGIN ISOLATION LEVEL SERIALIZABLE;
            INSERT INTO t SELECT @, max(id) + 1, 0 FROM t WHERE tenant = @;
            UPDATE tenants SET plan = plan + 1 WHERE tenant = @;
            COMMIT)",
                                          tenant));
        for (int round = 0; round < 30; ++round) ASSERT_NO_THROW(session.execute(work));
      });
    }
  }
  EXPECT_EQ(text_of(db, sql("SELECT sum(plan) FROM tenants")), "120");
}

// On servers of its own, where it decides which transaction ids come next.
class SerializableAtLength : public Serializable {
 protected:
  SerializableAtLength() : Serializable({.own_servers = ServerOptions{}}) {}
};

TEST_F(SerializableAtLength, AWriterIsFoundAfterLaterOnesHaveTakenItsPlaceOnRecord) {
  // The record has 32,768 places.
  const std::string later_writers = R"(
      DO $$
      DECLARE first bigint := txid_current();
      BEGIN
        WHILE txid_current() < first + 32768 - 40 LOOP COMMIT; END LOOP;
        FOR round IN 1..40 LOOP
          COMMIT;
          SET TRANSACTION ISOLATION LEVEL SERIALIZABLE;
          UPDATE tenants SET plan = plan + 1 WHERE tenant = 2;
        END LOOP;
      END $$)";
  const Step look{1, "TABLE here"};
  const Step write{1, of(kWritesOfATenant[0], 1)};
  const Step read{0, of(kReadsOfATenant[0], 1)};
  const Step add{0, "INSERT INTO here VALUES (1); COMMIT"};
  const Step pass{2, later_writers};
  const Step idle{2, "BEGIN; COMMIT"};
  // It starts after the reader's snapshot, or before.
  EXPECT_EQ(failures({idle, look, write, {1, "COMMIT"}, pass, read, add}), 1);
  EXPECT_EQ(failures({idle, look, write, pass, {0, kBegin}, {1, "COMMIT"}, read, add}), 1);
}

}  // namespace
}  // namespace cleave::test
