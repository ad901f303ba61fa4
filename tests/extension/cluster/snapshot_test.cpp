// What a snapshot of the coordinator sees on workers. `plain` gets each change that `t` does.

#include <gmock/gmock.h>

#include <csignal>

#include "support/cluster.h"
#include "support/process.h"

namespace cleave::test {

class OneSnapshot : public ClusterTest {
 protected:
  explicit OneSnapshot(const ClusterOptions& options = {}) : ClusterTest(options) {
    db.execute(
        sql("CREATE TABLE t (tenant int, id int, v int, PRIMARY KEY (tenant, id));"
            "SELECT create_distributed_table('t', 'tenant', shard_count => 2);"
            "CREATE TABLE plain (LIKE t INCLUDING ALL)"));
    on_both(
        "INSERT INTO {} SELECT tenant, id, 0 FROM generate_series(1, 8) tenant, generate_series(1, "
        "5) id");
  }

  // Each in a transaction of its own, so that a write to one node commits in one phase.
  void on_both(const std::string& statement) {
    for (const char* table : {"t", "plain"}) {
      db.execute(Sql::verbatim(fmt::format(fmt::runtime(statement), table)));
    }
  }
  static std::string rows(Session& session, const char* table) {
    return text_of(session, sql("SELECT * FROM {} ORDER BY 1, 2, 3", Identifier{table}));
  }
  // It has not used any worker.
  pq::Connection old_snapshot() {
    pq::Connection session = cluster.connect();
    session.execute(sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"));
    return session;
  }
  // It asks a tenant's worker only when it comes to that tenant's row.
  static Sql cursor_on_difference(const std::vector<int>& tenants) {
    return sql(
        "DECLARE difference CURSOR FOR SELECT (SELECT sum(v) FROM t WHERE tenant = wanted) -"
        " (SELECT sum(v) FROM plain WHERE tenant = wanted) FROM unnest(ARRAY[{}]) wanted",
        tenants);
  }
  int node_of(int tenant) {
    return db.value<int>(
        sql("SELECT node_id FROM cleave.shards WHERE shard_id = "
            "get_shard_id_for_distribution_column('t', {})",
            tenant));
  }
};

TEST_F(OneSnapshot, OutlastsEveryKindOfCommitAndAVacuum) {
  std::vector<pq::Connection> readers;
  for (const char* change : {
           "UPDATE {} SET v = v + 1 WHERE tenant = 1",
           "UPDATE {} SET v = v + 10",
           "UPDATE {} SET tenant = tenant + 11 WHERE id = 2",
           "BEGIN; SAVEPOINT a; DELETE FROM {0} WHERE id = 3; RELEASE a; SAVEPOINT b;"
           " DELETE FROM {0}; ROLLBACK TO b; COMMIT",
           // More subtransactions than a snapshot lists.
           "DO $$ BEGIN FOR n IN 1..70 LOOP BEGIN INSERT INTO {} VALUES (1, 100 + n, n);"
           " EXCEPTION WHEN division_by_zero THEN END; END LOOP; END $$",
       }) {
    readers.push_back(old_snapshot());
    on_both(change);
    db.execute(sql("VACUUM (FREEZE) t"));
  }
  db.execute(sql("VACUUM FULL t"));
  for (pq::Connection& reader : readers) {
    pq::Connection importer = cluster.connect();
    importer.execute(sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT {}",
                         Text{reader.value<std::string>(sql("SELECT pg_export_snapshot()"))}));
    EXPECT_EQ(rows(reader, "t"), rows(reader, "plain"));
    EXPECT_EQ(rows(importer, "t"), rows(reader, "plain"));
  }
  EXPECT_NE(rows(readers.front(), "t"), rows(db, "t"));
  EXPECT_EQ(
      error_of(readers.front(), sql("UPDATE t SET v = 0 WHERE tenant = 1 AND id = 1")).state(),
      sqlstate::kSerializationFailure);
}

TEST_F(OneSnapshot, HidesATransactionThatWasOpenWhenItWasTaken) {
  pq::Connection writer = cluster.connect();
  writer.execute(sql("BEGIN; UPDATE t SET v = 1 WHERE tenant = 1 AND id = 1"));
  on_both("UPDATE {} SET v = 2 WHERE tenant = 1 AND id = 2");
  pq::Connection reader = old_snapshot();
  writer.execute(sql("COMMIT"));
  // Enough of them for a lower xmax to hide most.
  for (int round = 0; round < 100; ++round)
    on_both("UPDATE {} SET v = v + 1 WHERE tenant = 1 AND id = 3");
  EXPECT_EQ(rows(reader, "t"), rows(reader, "plain"));
}

TEST_F(OneSnapshot, ServesACursorAndAStableFunctionInReadCommitted) {
  db.execute(sql(
      "CREATE FUNCTION total() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(*) FROM t'"));
  pq::Connection reader = cluster.connect();
  reader.execute(
      sql("BEGIN; DECLARE direct CURSOR FOR SELECT count(*) FROM t;"
          "DECLARE called CURSOR FOR SELECT total(); UPDATE t SET v = 1 WHERE id = 1"));
  db.execute(sql("DELETE FROM t WHERE tenant = 1 AND id = 5"));
  reader.execute(sql("UPDATE t SET v = 2 WHERE id = 1"));
  EXPECT_EQ(text_of(reader, sql("FETCH direct")), "40");
  EXPECT_EQ(text_of(reader, sql("FETCH called")), "40");
  EXPECT_EQ(text_of(reader, sql("SELECT total()")), "39");
}

TEST_F(OneSnapshot, OfACursorIsNotAdvancedByAnEarlierFailure) {
  for (const bool in_savepoint : {false, true}) {
    pq::Connection reader = cluster.connect();
    if (in_savepoint) reader.execute(sql("BEGIN; SAVEPOINT s"));
    EXPECT_EQ(error_of(reader, sql("INSERT INTO t VALUES (1, 1, 0)")).state(), SqlState{"23505"});
    reader.execute(in_savepoint ? sql("ROLLBACK TO s") : sql("BEGIN"));
    reader.execute(cursor_on_difference({1}));
    on_both("UPDATE {} SET v = v + 1 WHERE tenant = 1");
    EXPECT_EQ(text_of(reader, sql("FETCH difference")), "0");
  }
}

TEST_F(OneSnapshot, OfACursorIsNotAdvancedByTheLocksOfAnOlderOne) {
  pq::Connection reader = cluster.connect();
  reader.execute(
      sql("BEGIN; DECLARE locking CURSOR FOR SELECT * FROM t JOIN plain USING (tenant, id)"
          " WHERE id = 1 FOR UPDATE OF t; CREATE TEMP TABLE next_command ()"));
  reader.execute(cursor_on_difference({1}));
  on_both("UPDATE {} SET v = v + 1 WHERE tenant = 1 AND id = 2");
  reader.execute(sql("FETCH ALL locking"));
  EXPECT_EQ(text_of(reader, sql("FETCH difference")), "0");
}

TEST_F(OneSnapshot, LeavesNoTableLockAfterARollbackToASavepoint) {
  on_both("INSERT INTO {} SELECT 1, id, 0 FROM generate_series(10, 300) id");
  pq::Connection user = cluster.connect();
  user.execute(sql("BEGIN; SAVEPOINT s; TABLE t; UPDATE t SET v = 1; ROLLBACK TO s"));
  user.execute(
      sql("SAVEPOINT inside; DECLARE unfinished CURSOR FOR TABLE t; FETCH unfinished;"
          "RELEASE inside; ROLLBACK TO s"));
  EXPECT_EQ(error_of(user, sql("SELECT 1 / v FROM t WHERE 1 / v > 0")).state(), SqlState{"22012"});
  user.execute(sql("ROLLBACK TO s"));
  db.execute(sql("SET lock_timeout = '20s'"));
  on_both("ALTER TABLE {} ADD extra int DEFAULT 3");
  EXPECT_EQ(rows(user, "t"), rows(user, "plain"));
}

TEST_F(OneSnapshot, OfACursorOutlastsTheSavepointInWhichItFirstAskedAWorker) {
  on_both("INSERT INTO {} SELECT 1, id, 0 FROM generate_series(6, 300) id");
  pq::Connection reader = cluster.connect();
  reader.execute(
      sql("BEGIN; SAVEPOINT earlier; DECLARE late CURSOR FOR SELECT id FROM generate_series(1, 1) "
          "wanted,"
          " LATERAL (SELECT id FROM t WHERE tenant = wanted OFFSET 0) found; RELEASE earlier;"
          "SAVEPOINT s; FETCH late; ROLLBACK TO s"));
  db.execute(sql("DELETE FROM t"));
  EXPECT_EQ(reader.query(sql("FETCH ALL late")).size(), 299);
}

TEST_F(OneSnapshot, ReadsATableThatHasSinceBecomeAReferenceTable) {
  db.execute(
      sql("CREATE TABLE kind (id int PRIMARY KEY); INSERT INTO kind VALUES (1), (2);"
          "CREATE FUNCTION joined() RETURNS bigint STABLE LANGUAGE plpgsql AS"
          " 'BEGIN RETURN (SELECT count(*) FROM t JOIN kind USING (id) WHERE tenant = 1); END'"));
  pq::Connection reader = cluster.connect();
  reader.execute(sql("BEGIN; DECLARE late CURSOR FOR SELECT joined()"));
  db.execute(sql("SELECT create_reference_table('kind')"));
  EXPECT_EQ(text_of(reader, sql("FETCH late")), "2");
}

// Its write has committed on the worker, and its session on the coordinator has not heard of that.
class WriterInBetween {
 public:
  WriterInBetween(const Cluster& cluster, int node, const Sql& write)
      : session_(cluster.connect()), backend_(session_.backend()) {
    pq::Connection worker = cluster.node(node).connect();
    pq::Connection blocker = cluster.connect();
    blocker.execute(sql("BEGIN; SELECT FROM t WHERE tenant = 1 FOR UPDATE"));
    session_.send(write);
    const Sql link =
        sql("FROM pg_stat_activity WHERE application_name = 'cleave ' || {}", backend_);
    wait_until(worker, sql("SELECT count(*) = 1 {} AND wait_event_type = 'Lock'", link));
    kill(backend_.value(), SIGSTOP);
    blocker.execute(sql("ROLLBACK"));
    wait_until(worker, sql("SELECT count(*) = 1 {} AND state = 'idle'", link));
  }
  WriterInBetween(const WriterInBetween&) = delete;
  WriterInBetween& operator=(const WriterInBetween&) = delete;
  ~WriterInBetween() { kill(backend_.value(), SIGCONT); }

 private:
  pq::Connection session_;
  ProcessId backend_;
};

TEST_F(OneSnapshot, SeesAOneNodeCommitWithTheOneThatOverwroteIt) {
  const Sql read = sql("SELECT string_agg(v::text, ' ' ORDER BY id) FROM t WHERE tenant = 1");
  const WriterInBetween first(cluster, node_of(1), sql("UPDATE t SET v = v + 1 WHERE tenant = 1"));
  pq::Connection before = old_snapshot();
  EXPECT_EQ(text_of(db, read), "0 0 0 0 0");
  pq::Connection second = cluster.connect();
  second.execute(sql("BEGIN; UPDATE t SET v = v + 10 WHERE tenant = 1 AND id = 1"));
  EXPECT_EQ(text_of(second, read), "11 1 1 1 1");
  EXPECT_EQ(text_of(db, read), "0 0 0 0 0");
  second.execute(sql("COMMIT"));
  EXPECT_EQ(text_of(db, read), "11 1 1 1 1");
  EXPECT_EQ(text_of(before, read), "0 0 0 0 0");
}

TEST_F(OneSnapshot, SeesAOneNodeCommitWithTheOneThatLockedItsRowAndWroteElsewhere) {
  const Sql read = sql("SELECT v FROM t WHERE tenant = 1 AND id = 1");
  const WriterInBetween first(cluster, node_of(1), sql("UPDATE t SET v = 7 WHERE tenant = 1"));
  pq::Connection copier = cluster.connect();
  copier.execute(sql("UPDATE plain SET v = ({} FOR UPDATE)", read));
  EXPECT_EQ(text_of(db, sql("SELECT ({}), max(v) FROM plain", read)), "7|7");
}

TEST_F(OneSnapshot, ShowsTheRowThatMadeAnInsertFail) {
  const WriterInBetween first(cluster, node_of(1),
                              sql("UPDATE t SET id = 99 WHERE tenant = 1 AND id = 1"));
  for (const bool in_savepoint : {false, true}) {
    pq::Connection second = cluster.connect();
    if (in_savepoint) second.execute(sql("BEGIN; SAVEPOINT s"));
    EXPECT_EQ(error_of(second, sql("INSERT INTO t VALUES (1, 99, 5)")).state(), SqlState{"23505"});
    if (in_savepoint) second.execute(sql("ROLLBACK TO s"));
    EXPECT_EQ(text_of(second, sql("SELECT v FROM t WHERE tenant = 1 AND id = 99")), "0");
  }
}

TEST_F(OneSnapshot, DoesNotUseAnIndexThatLacksItsRows) {
  on_both("INSERT INTO {} SELECT 1, id, id FROM generate_series(100, 20000) id");
  pq::Connection reader = old_snapshot();
  // In place, so that the index has the row under its new value only.
  on_both("UPDATE {} SET v = -1 WHERE tenant = 1 AND id = 20000");
  db.execute(sql("CREATE INDEX ON t (v); ANALYZE t"));
  const Sql lookup = sql("SELECT id FROM t WHERE tenant = 1 AND v = 20000");
  EXPECT_EQ(text_of(db, lookup), "");
  EXPECT_EQ(text_of(reader, lookup), "20000");
}

TEST_F(OneSnapshot, IsWhatADumpWithAGivenSnapshotHas) {
  pq::Connection reader = old_snapshot();
  const auto name = reader.value<std::string>(sql("SELECT pg_export_snapshot()"));
  db.execute(sql("UPDATE t SET v = 4242"));
  const auto dump = [&](const std::string& option) {
    return output_of({"pg_dump", "--data-only", "--table=t", option, database.conninfo()});
  };
  EXPECT_THAT(dump("--no-owner"), testing::HasSubstr("1\t1\t4242\n"));
  const std::string old = dump("--snapshot=" + name);
  EXPECT_THAT(old, testing::HasSubstr("1\t1\t0\n"));
  EXPECT_THAT(old, testing::Not(testing::HasSubstr("\t4242\n")));
}

class OneSnapshotOnOwnServers : public OneSnapshot {
 protected:
  explicit OneSnapshotOnOwnServers(int workers = 1)
      : OneSnapshot({.workers = workers, .own_servers = ServerOptions{}}) {}

  static Sql keeper() { return sql("FROM pg_stat_activity WHERE backend_type = 'cleave keeper'"); }
};

TEST_F(OneSnapshotOnOwnServers, OutlastsMoreCommitsThanMemoryHoldsAndThenLetsVacuumGoOn) {
  pq::Connection reader = old_snapshot();
  db.execute(
      sql("DO $$ BEGIN FOR n IN 1..8500 LOOP INSERT INTO t VALUES (1, 100 + n, 0); COMMIT; END "
          "LOOP; END $$"));
  db.execute(sql("DELETE FROM t"));
  pq::Connection node = worker(1);
  const Sql files = sql("SELECT count(*) FROM pg_ls_tmpdir()");
  wait_until(node, sql("SELECT ({}) > 0", files));
  db.execute(sql("VACUUM t"));
  EXPECT_EQ(rows(reader, "t"), rows(db, "plain"));

  reader.execute(sql("COMMIT"));
  wait_until(node, sql("SELECT backend_xmin IS NULL {}", keeper()));
  EXPECT_EQ(node.value<int>(files), 0);
  db.execute(sql("VACUUM t"));
  EXPECT_EQ(text_of(node, sql("SELECT sum(pg_relation_size(relid)) FROM pg_partition_tree('t')")),
            "0");
}

TEST_F(OneSnapshotOnOwnServers, FailsWhereAWorkerHasLostIt) {
  for (const bool whole_server : {false, true}) {
    pq::Connection reader = old_snapshot();
    on_both("UPDATE {} SET v = v + 1");
    if (whole_server) {
      cluster.node(1).server().restart();
    } else {
      worker(1).execute(sql("SELECT pg_terminate_backend(pid, 60000) {}", keeper()));
    }
    EXPECT_EQ(error_of(reader, sql("TABLE t")).state(), sqlstate::kSerializationFailure);
    EXPECT_EQ(rows(db, "t"), rows(db, "plain"));
  }
}

TEST_F(OneSnapshotOnOwnServers, FailsWhereAWorkerHasLostItForAFunctionsLoopToo) {
  db.execute(
      sql("CREATE FUNCTION first_v() RETURNS int STABLE LANGUAGE plpgsql AS 'DECLARE found int;"
          " BEGIN FOR found IN SELECT v FROM t LOOP RETURN found; END LOOP; END'"));
  pq::Connection reader = cluster.connect();
  reader.execute(sql("BEGIN; DECLARE late CURSOR FOR SELECT first_v()"));
  db.execute(sql("UPDATE t SET v = 1"));
  cluster.node(1).server().restart();
  EXPECT_EQ(error_of(reader, sql("FETCH late")).state(), sqlstate::kSerializationFailure);
}

TEST_F(OneSnapshotOnOwnServers, IsNewForAStatementThatWaitedThroughARestart) {
  pq::Connection writer = cluster.connect();
  // While it is open and no other ends, the ids of no snapshot show that it is new.
  writer.execute(sql("BEGIN; UPDATE plain SET v = 1"));
  pq::Connection locker = cluster.connect();
  locker.execute(sql("BEGIN; LOCK ONLY t IN EXCLUSIVE MODE"));
  writer.send(sql("UPDATE t SET v = 1"));
  wait_until_blocked(db, writer.backend());
  cluster.node(1).server().restart();
  locker.execute(sql("ROLLBACK"));
  writer.finish();
  writer.execute(sql("COMMIT"));
  EXPECT_EQ(rows(db, "t"), rows(db, "plain"));
}

TEST_F(OneSnapshotOnOwnServers, LetsVacuumGoOnBesideATransactionInAnotherDatabase) {
  db.execute(sql("CREATE DATABASE other"));
  pq::Connection other = database.server().connect("other");
  other.execute(sql("BEGIN; SELECT pg_current_xact_id()"));
  db.execute(sql("DELETE FROM t"));
  pq::Connection node = worker(1);
  wait_until(node, sql("SELECT backend_xmin IS NULL {}", keeper()));
}

class OneSnapshotOnTwoOwnWorkers : public OneSnapshotOnOwnServers {
 protected:
  OneSnapshotOnTwoOwnWorkers() : OneSnapshotOnOwnServers(2) {}
};

TEST_F(OneSnapshotOnTwoOwnWorkers, FailsWhereAWorkerHasLostItSinceTheQueryBegan) {
  int elsewhere = 2;
  while (node_of(elsewhere) == node_of(1)) ++elsewhere;
  pq::Connection reader = cluster.connect();
  reader.execute(sql("BEGIN; {}", cursor_on_difference({1, elsewhere})));
  EXPECT_EQ(text_of(reader, sql("FETCH difference")), "0");
  on_both("UPDATE {} SET v = v + 1");
  cluster.node(node_of(elsewhere)).server().restart();
  EXPECT_EQ(error_of(reader, sql("FETCH difference")).state(), sqlstate::kSerializationFailure);
}

TEST_F(OneSnapshotOnOwnServers, SeesCommitsWhoseIdsACrashHasTheCoordinatorGiveOutAgain) {
  db.execute(sql("ALTER SYSTEM SET wal_writer_delay = '10s'"));
  database.server().restart();
  db = cluster.connect();
  // Keeps the entries in the ledger.
  const pq::Connection reader = old_snapshot();
  for (int round = 0; round < 50; ++round)
    db.execute(sql("UPDATE t SET v = v + 1 WHERE tenant = 1"));
  database.server().crash();
  database.server().start();
  db = cluster.connect();
  pq::Connection after_crash = old_snapshot();
  db.execute(sql("UPDATE t SET v = v + 1 WHERE tenant = 1"));
  const Sql read = sql("SELECT min(v), max(v), count(*) FROM t WHERE tenant = 1");
  EXPECT_EQ(text_of(after_crash, read), "50|50|5");
  EXPECT_EQ(text_of(db, read), "51|51|5");
}

}  // namespace cleave::test
