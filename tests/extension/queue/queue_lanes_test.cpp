// A table whose batches are held up or broken is in the way of no other table, and of no dump.

#include <gmock/gmock.h>

#include "extension/reshard/job_control.h"
#include "support/cluster.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class QueueLanes : public ClusterTest {
 protected:
  explicit QueueLanes(const ClusterOptions& options = {.workers = 1}) : ClusterTest(options) {
    db.execute(sql(
        R"(CREATE TYPE mood AS ENUM ('up'); CREATE TABLE q (gone int, id int PRIMARY KEY, v mood[]);
                      ALTER TABLE q DROP gone; CREATE TABLE other (id int); INSERT INTO q VALUES (1))"));
    db.execute(sql(R"(BEGIN; SELECT create_distributed_table('q', 'id', shard_count => 1);
                      SELECT create_distributed_table('other', 'id', colocate_with => 'none', shard_count => 1); COMMIT)"));
    db.execute(sql("SET cleave.async_insert = on"));
  }

  // Readers pass the lock.
  void queue_behind_lock(int id) {
    db.execute(sql("BEGIN; INSERT INTO q VALUES ({}, '{up}')", id));
    holder.send(sql("BEGIN; LOCK q IN SHARE MODE"));
    wait_until_blocked(db, holder.backend());
    db.execute(sql("COMMIT"));
    holder.finish();
  }

  void break_batch() {
    db.execute(sql("INSERT INTO q VALUES (1), (3)"));
    wait_until(db, sql("SELECT true FROM cleave.broken_batches"));
  }

  void expect_other_table_to_be_served() {
    db.execute(sql("INSERT INTO other VALUES (1)"));
    db.execute(sql("SELECT cleave.flush('other')"));
    EXPECT_EQ(text_of(db, sql("TABLE other")), "1");
    EXPECT_EQ(text_of(db, sql("SELECT table_name, rows FROM cleave.distribution_queue")), "q|1");
  }

  pq::Connection holder = cluster.connect();
};

TEST_F(QueueLanes, ALockedTableHoldsUpOnlyItsOwnRows) {
  queue_behind_lock(2);
  expect_other_table_to_be_served();
  wait_until(db, sql("SELECT last_error ~ 'lock timeout' FROM cleave.distribution_queue"));
  holder.execute(sql("COMMIT"));
  wait_until(db, sql("SELECT count(*) = 2 FROM q"));
}

TEST_F(QueueLanes, ASlowBatchGetsItsSenderRelieved) {
  holder.execute(sql(R"(CREATE FUNCTION slow(int) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
                        BEGIN
                          WHILE (SELECT backend_type FROM pg_stat_activity WHERE pid = pg_backend_pid()) = 'cleave sender'
                                AND NOT pg_try_advisory_xact_lock(1) LOOP PERFORM pg_sleep(0.02); END LOOP;
                          RETURN true;
                        END $$;
                        ALTER TABLE q ADD CHECK (slow(id)); SELECT pg_advisory_lock(1))"));
  db.execute(sql("INSERT INTO q VALUES (2)"));
  const Sql senders =
      sql("pg_stat_activity WHERE backend_type = 'cleave sender' AND datname = current_database()");
  wait_until(db, sql("SELECT true FROM {} AND wait_event = 'PgSleep'", senders));
  expect_other_table_to_be_served();
  holder.execute(sql("SELECT pg_advisory_unlock(1)"));
  wait_until(db, sql("SELECT count(*) = 2 FROM q"));
  wait_until(db, sql("SELECT count(*) = 0 FROM {}", senders));
}

TEST_F(QueueLanes, ADumpRestoresWaitingAndBrokenBatchesAsWhatTheyWere) {
  db.execute(
      sql("CREATE ROLE lane_reader LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO "
          "lane_reader"));
  break_batch();
  queue_behind_lock(2);
  const std::string archive = new_folder() / "archive";
  const std::string script = new_folder() / "script";
  Program in_parallel(
      {"pg_dump", "-Fd", "--jobs=2", "--file", archive, database.conninfo("lane_reader")});
  output_of({"pg_dump", "--inserts", "--file", script, database.conninfo()});
  EXPECT_EQ(in_parallel.finish().errors, "");

  const std::array<Database, 3> copies;
  output_of({"psql", "-X", "--set=ON_ERROR_STOP=1", "--file", script, copies[0].conninfo()});
  output_of({"pg_restore", "--jobs=3", "--dbname", copies[1].conninfo(), archive});
  output_of({"pg_restore", "--schema-only", "--dbname", copies[2].conninfo(), archive});
  output_of({"pg_restore", "-a", "--disable-triggers", "--dbname", copies[2].conninfo(), archive});
  for (const Database& restored : copies) {
    pq::Connection copy = restored.connect();
    wait_until(copy, sql("SELECT count(*) = 2 FROM q"));
    EXPECT_THAT(text_of(copy, sql("SELECT table_name, rows, error FROM cleave.broken_batches")),
                testing::StartsWith("q|2|duplicate key"));
    copy.execute(
        sql("DELETE FROM q WHERE id = 1;"
            " SELECT cleave.retry_batch(batch_id) FROM cleave.broken_batches"));
    copy.execute(sql("SELECT cleave.flush()"));
    EXPECT_EQ(text_of(copy, sql("TABLE q ORDER BY id")), "1|NULL\n2|{up}\n3|NULL");
  }
}

TEST_F(QueueLanes, ADumpOfSomeTablesHasWaitingRowsAsRows) {
  db.execute(
      sql(R"(BEGIN; CREATE TABLE wide (id int, n int, twice int GENERATED ALWAYS AS (2 * n) STORED);
                    CREATE TABLE spread (id int);
                    SELECT create_distributed_table('wide', 'id', colocate_with => 'none', shard_count => 3);
                    SELECT create_distributed_table('spread', NULL, 'random', shard_count => 2); COMMIT;
                    BEGIN; INSERT INTO wide SELECT g, g FROM generate_series(1, 30) g;
                    INSERT INTO spread VALUES (1), (2); INSERT INTO q VALUES (2, '{up}'))"));
  holder.send(sql("BEGIN; LOCK q, wide, spread IN SHARE MODE"));
  wait_until_blocked(db, holder.backend());
  db.execute(sql("COMMIT"));
  holder.finish();
  // A sender may have got to a table before its lock did.
  EXPECT_NE(text_of(db, sql("TABLE cleave.distribution_queue")), "");
  const std::string archive = new_folder() / "archive";
  const std::string script = new_folder() / "script";
  Program in_parallel(
      {"pg_dump", "-n", "public", "-Fd", "-j2", "-f", archive, database.conninfo()});
  output_of({"pg_dump", "-n", "public", "--inserts", "-f", script, database.conninfo()});
  EXPECT_EQ(in_parallel.finish().errors, "");

  const std::array<Database, 2> copies;
  for (const Database& copy : copies)
    copy.connect().execute(sql("CREATE EXTENSION cleave; DROP SCHEMA public"));
  output_of({"psql", "-X", "--set=ON_ERROR_STOP=1", "--file", script, copies[0].conninfo()});
  output_of({"pg_restore", "--dbname", copies[1].conninfo(), archive});
  for (const Database& restored : copies) {
    pq::Connection copy = restored.connect();
    EXPECT_EQ(text_of(copy, sql("TABLE q ORDER BY id")), "1|NULL\n2|{up}");
    EXPECT_EQ(
        text_of(copy, sql("SELECT count(*), sum(twice), (SELECT sum(id) FROM spread) FROM wide")),
        "30|930|3");
  }
  EXPECT_EQ(
      error_of(db,
               sql("CREATE ROLE lane_outsider; SET ROLE lane_outsider;"
                   " SELECT cleave_internal.rows_to_dump(NULL::{})",
                   Identifier{text_of(db, sql("SELECT min(shard_name::text) FROM cleave.shards"))}))
          .state(),
      sqlstate::kInsufficientPrivilege);
}

TEST_F(QueueLanes, ADumpOfSomeTablesFailsOnlyIfItWouldLackTheirRows) {
  break_batch();
  output_of({"pg_dump", "--table=other*", database.conninfo()});
  output_of({"pg_dump", "--table=q*", "--schema-only", database.conninfo()});
  output_of({"pg_dump", "--table=q*", database.conninfo() + " options='-c cleave.exact_dump=off'"});
  for (Command dump :
       {Command{"pg_dump", "--table=q*"}, Command{"pg_dump", "--schema=public", "--inserts"},
        Command{"pg_dump", "--table=q*", "-Fd", "-j2", "-f", new_folder() / "d"}}) {
    dump.push_back(database.conninfo());
    EXPECT_THAT(Program(dump).finish().errors, HasSubstr("would lack rows"));
  }
}

class QueueLanesOnOwnServers : public QueueLanes {
 protected:
  QueueLanesOnOwnServers() : QueueLanes({.added = 1, .own_servers = ServerOptions{}}) {}
};

TEST_F(QueueLanesOnOwnServers, RowsThatHavePassedToANodeThatIsDownHoldUpNoOthers) {
  cluster.add(2);
  break_batch();
  db.execute(sql("DELETE FROM q"));
  run(db, move_first_shard("q", 2));
  cluster.node(2).server().stop();
  db.execute(sql("SELECT cleave.retry_batch(batch_id) FROM cleave.broken_batches"));
  wait_until(db, sql("SELECT error_count > 0 FROM cleave.distribution_queue"));
  db.execute(sql("INSERT INTO other VALUES (1)"));
  db.execute(sql("SELECT cleave.flush('other')"));
  EXPECT_THAT(error_of(db, sql("ALTER TABLE q ENABLE ROW LEVEL SECURITY")).message(),
              HasSubstr("cannot deliver the rows"));
  cluster.node(2).server().start();
  wait_until(db, sql("SELECT count(*) = 2 FROM q"));
}

}  // namespace
}  // namespace cleave::test
