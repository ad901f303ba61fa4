// Statements on a table whose shards are on workers, beside the same on a plain table.

#include <gmock/gmock.h>

#include <thread>

#include "extension/reshard/inspection.h"
#include "extension/reshard/job_control.h"
#include "support/cluster.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class Stubs : public ClusterTest {
 protected:
  Stubs() {
    for (const char* schema : {"plain", "public"}) {
      db.execute(sql(R"(
          CREATE SCHEMA IF NOT EXISTS {};
          SET search_path = {};
          CREATE TABLE t (id int PRIMARY KEY, n int, note text COLLATE "C", serial bigserial);
          CREATE INDEX ON t (n);
          INSERT INTO t SELECT g, g % 7, 'n' || g FROM generate_series(1, 500) g;
          CREATE FUNCTION try_insert(key int) RETURNS int LANGUAGE plpgsql AS
              'BEGIN INSERT INTO t VALUES (key, -1); RETURN 1;
               EXCEPTION WHEN unique_violation THEN RETURN 0; END')",
                     Identifier{schema}, Identifier{schema}));
    }
    run(db, distribute("t", "id", 4));
    plain.execute(sql("SET search_path = plain"));
  }

  void compare(std::initializer_list<const char*> statements) {
    for (const char* text : statements) {
      EXPECT_EQ(outcome_of(db, Sql::verbatim(text)), outcome_of(plain, Sql::verbatim(text)))
          << text;
    }
    EXPECT_EQ(sorted_text_of(db, sql("SELECT id, n, note FROM t")),
              sorted_text_of(plain, sql("SELECT id, n, note FROM t")));
  }

  pq::Connection plain = cluster.connect();
  pq::Connection other = cluster.connect();
};

TEST_F(Stubs, StatementsSavepointsAndCursorsActAsOnAPlainTable) {
  compare(
      {"SELECT string_agg(id::text, ',') FROM (SELECT id FROM t ORDER BY id DESC LIMIT 150) top",
       "SELECT min(n), max(id), count(t.*) FROM t WHERE note LIKE 'n1%' AND id < random() + 1000",
       "SELECT id FROM t WHERE note COLLATE \"POSIX\" > 'n98' OR (id, n) < (3, 0)",
       "SELECT g, (SELECT note FROM t WHERE id = g) FROM generate_series(498, 502) g",
       "SELECT a.id FROM t a JOIN t b ON b.id = a.n WHERE a.id < 20",
       "INSERT INTO t SELECT id + 1000, n FROM t",
       "INSERT INTO t VALUES (3000, 1), (1, 1)",
       "INSERT INTO t SELECT g + 4000, try_insert(g) FROM generate_series(495, 505) g",
       "INSERT INTO t VALUES (1), (5000) ON CONFLICT (id) DO UPDATE SET n = -t.n RETURNING id, n",
       "INSERT INTO t VALUES (2, 9), (2, 8) ON CONFLICT (id) DO UPDATE SET n = 0",
       "INSERT INTO t VALUES (2, 9), (5001, 9), (5001, 8) ON CONFLICT DO NOTHING RETURNING id, n",
       "UPDATE t SET id = id + 10000 WHERE n = 3 RETURNING id",
       "UPDATE t SET n = 50 FROM generate_series(1, 3) g WHERE id = 4",
       R"(WITH gone AS (DELETE FROM t WHERE n = 5 RETURNING id)
          SELECT count(*), (SELECT count(*) FROM t) FROM gone)",
       R"(MERGE INTO t USING generate_series(1, 12) g ON id = g WHEN MATCHED AND g < 3 THEN DELETE
          WHEN MATCHED THEN UPDATE SET note = 'merged' WHEN NOT MATCHED THEN INSERT VALUES (g, 0))",
       "BEGIN",
       "DECLARE c CURSOR FOR SELECT id, n FROM t ORDER BY id",
       "UPDATE t SET n = n + 1",
       "SAVEPOINT a",
       "FETCH 120 c",
       "DELETE FROM t WHERE id < 100",
       "INSERT INTO t VALUES (200)",
       "ROLLBACK TO a",
       "FETCH ALL c",
       "SELECT count(*), sum(n) FROM t",
       "DECLARE d CURSOR FOR SELECT id FROM t WHERE note = 'n6' OR note = 'n200' FOR UPDATE",
       "FETCH d",
       "DELETE FROM t WHERE CURRENT OF d",
       "COMMIT",
       "BEGIN",
       "TRUNCATE t",
       "INSERT INTO t VALUES (1)",
       "SELECT count(*) FROM t",
       "ROLLBACK",
       "COPY t (id, n) FROM PROGRAM 'seq -f %g,1 20000 23000' (FORMAT csv)",
       "ANALYZE t",
       "SELECT reltuples FROM pg_class WHERE oid = 't'::regclass",
       "SET client_encoding = LATIN1",
       "UPDATE t SET note = chr(955) WHERE id + 0 = 7",
       "SELECT ascii(note) FROM t WHERE id = 7",
       "RESET client_encoding"});
}

TEST_F(Stubs, WhatAPlainTableWouldNotEvaluateFailsNothing) {
  compare({"INSERT INTO t SELECT g, g FROM generate_series(501, 9000) g", "BEGIN",
           "DELETE FROM t WHERE id < 9",
           R"(SELECT CASE WHEN (SELECT count(*) > 0 FROM t) THEN 1 ELSE (SELECT max(n + 0 *
          random()) FROM t WHERE 1 / (id - 10) > 0) END)",
           R"(DECLARE c CURSOR FOR SELECT id FROM t WHERE length(md5(repeat(id::text, 900))) > 0
          ORDER BY id)",
           "SAVEPOINT a", "FETCH 600 c", "ROLLBACK TO a", "FETCH ALL c", "COMMIT",
           "SET plan_cache_mode = force_generic_plan",
           R"(PREPARE guarded (int) AS SELECT id FROM t WHERE CASE WHEN id < 0 THEN n > 10 / $1 ELSE
          id = 9 END)",
           "EXECUTE guarded (0)",
           R"(MERGE INTO t USING (VALUES (20), (20)) v(key) ON id = key WHEN MATCHED THEN UPDATE SET
          n = 1)"});
  const std::string written =
      text_of(db, sql("UPDATE t SET n = 0 * random() WHERE id = 30 RETURNING xmin"));
  EXPECT_EQ(text_of(db, sql("SELECT xmin FROM t WHERE id = 30")), written);
}

// Wide rows make the worker prune its pages all the time.
TEST_F(Stubs, ConcurrentUpsertsOfOneRowAllCount) {
  constexpr int kWriters = 8;
  constexpr int kUpserts = 150;
  db.execute(
      sql("CREATE TABLE hot (id int PRIMARY KEY, n int, pad text); ALTER TABLE hot ALTER pad SET "
          "STORAGE PLAIN"));
  run(db, distribute("hot", "id", 1));
  std::vector<std::jthread> writers;
  writers.reserve(kWriters);
  for (int writer = 0; writer < kWriters; ++writer) {
    writers.emplace_back([this] {
      pq::Connection session = cluster.connect();
      // The SELECT keeps it off the fast path.
      const Sql upsert =
          sql("INSERT INTO hot SELECT g, 1, repeat('x', 1200) FROM generate_series(1, 1) g "
              "ON CONFLICT (id) DO UPDATE SET n = hot.n + 1");
      for (int left = kUpserts; left > 0; --left) ASSERT_EQ(outcome_of(session, upsert), "");
    });
  }
  writers.clear();
  EXPECT_EQ(db.value<int>(sql("SELECT n FROM hot")), kWriters * kUpserts);
}

TEST_F(Stubs, ASubscriptionFindsRowsWithAndWithoutAKey) {
  const Server publisher;
  pq::Connection source = publisher.connect();
  const Sql create = sql(
      "CREATE TABLE keyed (id int PRIMARY KEY, n int); CREATE TABLE keyless (id int, n int);"
      "ALTER TABLE keyless REPLICA IDENTITY FULL;"
      "CREATE TABLE indexed (id int, n int, kind int DEFAULT 1); CREATE INDEX ON indexed (kind);"
      "ALTER TABLE indexed REPLICA IDENTITY FULL");
  source.execute(sql("{}; CREATE PUBLICATION p FOR ALL TABLES", create));
  db.execute(create);
  for (const char* table : {"keyed", "keyless", "indexed"}) run(db, distribute(table, "id", 2));
  db.execute(sql("CREATE SUBSCRIPTION s CONNECTION {} PUBLICATION p WITH (copy_data = false)",
                 Text{publisher.conninfo()}));
  for (const char* name : {"keyed", "keyless", "indexed"}) {
    const Identifier table{name};
    source.execute(
        sql("INSERT INTO {} SELECT g, 0 FROM generate_series(1, 5) g; UPDATE {} SET n = id; DELETE "
            "FROM {} WHERE id = 1",
            table, table, table));
    wait_until(db, sql("SELECT coalesce(sum(n) = 14, false) FROM {}", table));
  }
  db.execute(sql("DROP SUBSCRIPTION s"));
}

TEST_F(Stubs, AWriterThatWaitedForARowGoesOnFromItsNewVersion) {
  for (const char* statement :
       {"UPDATE t SET n = n + 1 + 0 * random() WHERE id = 7 RETURNING n",
        "INSERT INTO t SELECT 7 ON CONFLICT (id) DO UPDATE SET n = t.n + 1 RETURNING n",
        "SELECT n + 1 FROM t WHERE id + 0 = 7 FOR UPDATE"}) {
    other.execute(sql("BEGIN; UPDATE t SET n = 40 WHERE id = 7"));
    db.send(Sql::verbatim(statement));
    wait_until_blocked_on_a_worker();
    other.execute(sql("COMMIT"));
    EXPECT_EQ(text_of(db.finish()), "41") << statement;
  }

  other.execute(sql("BEGIN; SELECT FROM t WHERE id = 7 FOR UPDATE"));
  EXPECT_EQ(text_of(db, sql("SELECT id FROM t WHERE id IN (7, 8) FOR UPDATE SKIP LOCKED")), "8");
  EXPECT_EQ(error_of(db, sql("SELECT FROM t FOR SHARE NOWAIT")).state(),
            sqlstate::kLockNotAvailable);
  EXPECT_EQ(error_of(db, sql("SET LOCAL lock_timeout = 10; DELETE FROM t")).state(),
            sqlstate::kLockNotAvailable);
  db.execute(sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t"));
  other.execute(sql("DELETE FROM t WHERE id = 7; COMMIT"));
  EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM t")), "500");
  EXPECT_EQ(error_of(db, sql("UPDATE t SET n = random()")).state(),
            sqlstate::kSerializationFailure);
}

TEST_F(Stubs, FiltersRunOnTheWorkersAndWhatCannotBeHonouredIsRefused) {
  EXPECT_THAT(text_of(db, sql("EXPLAIN SELECT random() FROM t WHERE n = 3 AND random() < 2")),
              testing::AllOf(HasSubstr("node 1"), HasSubstr("node 2"), HasSubstr("WHERE (n = 3)")));
  for (const char* statement : {"SELECT FROM t TABLESAMPLE SYSTEM (random())", "SELECT xmax FROM t",
                                "BEGIN; DELETE FROM t; PREPARE TRANSACTION 'mine'"}) {
    EXPECT_EQ(error_of(db, Sql::verbatim(statement)).state(), sqlstate::kNotSupported) << statement;
    db.execute(sql("ROLLBACK"));
  }
  compare({});
}

}  // namespace
}  // namespace cleave::test
