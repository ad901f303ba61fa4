// DROP EXTENSION, and the statements that take the extension with them.

#include <gmock/gmock.h>

#include "extension/reshard/job_control.h"
#include "support/cluster.h"
#include "support/write_load.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

// What a database has beyond a new one, apart from plain tables of the schema public.
std::string remains_in(Session& database) {
  return text_of(database, sql(R"(
      SELECT nspname::text FROM pg_namespace WHERE nspname ~ 'cleave'
      UNION ALL SELECT relname FROM pg_class WHERE relname ~ 'cleave|_[0-9]{6}' AND relname !~ '^pg_toast'
      UNION ALL SELECT proname FROM pg_proc WHERE oid >= 16384
      UNION ALL SELECT amname FROM pg_am WHERE oid >= 16384
      UNION ALL SELECT tgname FROM pg_trigger
      UNION ALL SELECT pubname FROM pg_publication
      UNION ALL SELECT slot_name FROM pg_replication_slots WHERE database = current_database()
      UNION ALL SELECT roname FROM pg_replication_origin
      UNION ALL SELECT rolname FROM pg_roles WHERE rolname ~ 'cleave'
      UNION ALL SELECT gid FROM pg_prepared_xacts WHERE database = current_database())"));
}

Error refusal_in(Session& database) {
  Error error = error_of(database, sql("DROP EXTENSION cleave"));
  EXPECT_EQ(error_of(database, sql("DROP EXTENSION cleave CASCADE")).message(), error.message());
  return error;
}

using Removal = DatabaseTest;

TEST_F(Removal, IsRefusedInACascadeBeforeATableGoes) {
  db.execute(
      sql("DROP EXTENSION cleave; CREATE ROLE installer SUPERUSER; SET ROLE installer;"
          "CREATE EXTENSION cleave; RESET ROLE; CREATE TABLE t (id int)"));
  // Such a table depends on the extension, so a cascade would drop it first.
  db.execute(sql("SELECT create_distributed_table('t', NULL, 'random', shard_count => 2)"));
  db.execute(sql("INSERT INTO t VALUES (1)"));
  EXPECT_EQ(refusal_in(db).detail(), R"("t" is distributed.)");
  const Sql drop_owned = sql("DROP OWNED BY installer CASCADE");
  EXPECT_EQ(error_of(db, drop_owned).detail(), R"("t" is distributed.)");
  EXPECT_EQ(error_of(db, sql("DROP EXTENSION plpgsql CASCADE")).detail(), R"("t" is distributed.)");
  EXPECT_THAT(error_of(db, sql("DROP SCHEMA cleave CASCADE")).message(),
              HasSubstr("extension cleave requires it"));
  // REASSIGN OWNED locks the catalog as a drop does.
  db.execute(
      sql("BEGIN; REASSIGN OWNED BY installer TO postgres; CREATE TABLE u (); DROP TABLE u"));
  db.execute(sql("ROLLBACK"));

  run(db, undistribute("t"));
  db.execute(sql("SELECT create_reference_table('t')"));
  EXPECT_EQ(refusal_in(db).detail(), R"("t" is a reference table.)");
  run(db, undistribute("t"));
  run(db, distribute("t", "id", 2));
  pq::Connection old = database.connect();
  old.execute(sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT"));
  run(db, undistribute("t"));
  EXPECT_THAT(error_of(db, drop_owned).message(), HasSubstr("older transactions"));
  old.execute(sql("ROLLBACK"));
  db.execute(drop_owned);
  EXPECT_EQ(remains_in(db), "");
  EXPECT_EQ(text_of(db, sql("TABLE t")), "1");
}

TEST_F(Removal, WaitsForOldSnapshotsAndFailsNoOtherSession) {
  db.execute(sql("CREATE TABLE t AS SELECT 1 AS id; CREATE TABLE other (id int)"));
  run(db, distribute("t", "id", 2));
  pq::Connection old = database.connect();
  old.execute(sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT"));
  run(db, undistribute("t"));

  db.send(sql("BEGIN; DROP EXTENSION cleave"));
  pq::Connection observer = database.connect();
  wait_until_blocked(observer, db.backend());
  EXPECT_EQ(error_of(old, sql("TABLE t")).state(), sqlstate::kSerializationFailure);
  old.execute(sql("ROLLBACK"));
  db.finish();

  pq::Connection newcomer = database.connect();
  newcomer.send(sql("INSERT INTO other TABLE t RETURNING id"));
  wait_until_blocked(db, newcomer.backend());
  db.execute(sql("COMMIT"));
  EXPECT_EQ(text_of(newcomer.finish()), "1");
}

class RemovalFromACluster : public ClusterTest {
 protected:
  RemovalFromACluster() : ClusterTest({.workers = 1, .own_servers = ServerOptions{}}) {}
};

TEST_F(RemovalFromACluster, NamesEachObstacleAndThenLeavesNothing) {
  db.execute(sql("CREATE TABLE log (id int)"));
  run(db, distribute("log", "id", 2));
  cluster.node(1).server().stop();
  db.execute(sql("SET cleave.async_insert = on; INSERT INTO log VALUES (1)"));
  EXPECT_EQ(refusal_in(db).hint(), "Deliver them with cleave.flush().");
  db.execute(sql("UPDATE cleave_internal.batch SET checksum = checksum + 1"));
  cluster.node(1).server().start();
  wait_until(db, sql("SELECT true FROM cleave.broken_batches"));
  EXPECT_THAT(refusal_in(db).hint(), HasSubstr("cleave.discard_batch()"));
  db.execute(sql("DROP TABLE log"));

  constexpr int kRows = 2000;
  pq::Connection node = worker(1);
  create_orders(db, kRows);
  db.execute(sql("CREATE TABLE kinds (id int PRIMARY KEY)"));
  db.execute(sql("CREATE PUBLICATION feed FOR TABLE orders, kinds"));
  db.execute(sql("SELECT create_reference_table('kinds')"));
  auto load = std::make_unique<WriteLoad>(
      database.address(), LoadOptions{.rows = kRows, .writers = 2, .writes_per_second = 200});
  const JobId job = run_until_ready(db, distribute("orders", "id", 4));
  EXPECT_THAT(refusal_in(db).hint(), HasSubstr(fmt::format("cleave.cancel({})", job.value())));
  cut_over(db, job);
  EXPECT_THAT(refusal_in(db).hint(), HasSubstr("undistribute_table()"));
  EXPECT_THAT(refusal_in(node).hint(), HasSubstr("cleave.drain_node(1)"));

  run(db, undistribute("orders"));
  run(db, undistribute("kinds"));
  EXPECT_THAT(refusal_in(db).hint(), HasSubstr("cleave.remove_node()"));
  EXPECT_THAT(refusal_in(node).hint(), HasSubstr("cleave.remove_node(1)"));
  EXPECT_EQ(error_of(db, sql("SELECT cleave.remove_node(1); DROP EXTENSION cleave")).state(),
            sqlstate::kActiveTransaction);
  db.execute(sql("SELECT cleave.remove_node(1)"));
  db.execute(sql("DROP EXTENSION cleave; DROP PUBLICATION feed"));
  node.execute(sql("DROP EXTENSION cleave"));
  load->wait_for_writes(20);
  EXPECT_EQ(remains_in(db), "");
  EXPECT_EQ(remains_in(node), "");
  EXPECT_EQ(text_of(node, sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")), "");
  wait_until(db, sql("SELECT array_agg(backend_type) = '{cleave launcher}' FROM pg_stat_activity"
                     " WHERE backend_type ~ 'cleave'"));

  // The same sessions, with whatever they have cached.
  db.execute(sql("CREATE EXTENSION cleave"));
  db.execute(cluster.add_statement(1));
  run(db, distribute("orders", "id", 4));
  load->wait_for_writes(20);
  const LoadReport report = load->stop();
  EXPECT_EQ(report.failures, 0) << report.first_failure;
  EXPECT_EQ(load->wrong_rows(db), 0);

  run(db, undistribute("orders"));
  db.execute(sql("SELECT cleave.remove_node(1)"));
  db.execute(sql("DROP EXTENSION cleave"));
  load.reset();
  db = database.server().connect("template1");
  db.execute(sql("DROP DATABASE postgres"));
}

}  // namespace
}  // namespace cleave::test
