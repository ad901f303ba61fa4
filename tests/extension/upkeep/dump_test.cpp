// A dump of the coordinator holds the whole cluster as of one moment.

#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "extension/reshard/job_control.h"
#include "extension/upkeep/shop.h"
#include "support/cluster.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class Dumps : public ClusterTest {
 protected:
  explicit Dumps(const ClusterOptions& options = {}) : ClusterTest(options) { create_shop(db); }

  void expect_working_copy(pq::Connection copy) {
    EXPECT_EQ(differences_in_shop(copy), "");
    EXPECT_EQ(distribution_of_shop(copy), distribution_of_shop(db));
    const Sql published = sql("TABLE pg_publication_tables ORDER BY tablename");
    EXPECT_EQ(text_of(copy, published), text_of(db, published));
    EXPECT_EQ(text_of(copy, sql("SELECT count(*), (SELECT max(node_id) FROM cleave.shards),"
                                " (SELECT count(*) FROM cleave.jobs) FROM cleave.nodes")),
              "1|0|0");
    EXPECT_THAT(error_of(copy, sql("INSERT INTO orders VALUES (-1, 0, 0)")).message(),
                HasSubstr("foreign key"));
    copy.execute(trade(100'000));
    run(copy, split_first_shard("customers"));
    EXPECT_EQ(differences_in_shop(copy), "");
  }

  const std::filesystem::path file = new_folder() / "dump";
};

TEST_F(Dumps, UnderWritesAndAJobRestoreToACopyThatIsOfOneMoment) {
  const JobId job = run_until_ready(db, split_first_shard_across("customers"));
  std::atomic<int> rounds = 0;
  std::optional<std::jthread> writer{[&](const std::stop_token& stop) {
    pq::Connection connection = cluster.connect();
    while (!stop.stop_requested()) EXPECT_NO_THROW(connection.execute(trade(++rounds)));
  }};
  wait_until("the writer has begun", [&] { return rounds > 1; });
  const std::string folder = file.string() + ".d";
  output_of({"pg_dump", "--file", file, database.conninfo()});
  output_of({"pg_dump", "--format=directory", "--jobs=3", "--file", folder, database.conninfo()});
  writer.reset();

  const Database from_script;
  output_of({"psql", "-X", "--set=ON_ERROR_STOP=1", "--file", file, from_script.conninfo()});
  expect_working_copy(from_script.connect());
  const Database in_parallel;
  output_of({"pg_restore", "--jobs=4", "--dbname", in_parallel.conninfo(), folder});
  expect_working_copy(in_parallel.connect());

  in_parallel.connect().execute(sql("DROP TABLE orders, customers, countries, events"));
  cut_over(db, job);
  EXPECT_EQ(differences_in_shop(db), "");
}

TEST_F(Dumps, WaitForQueuedRows) {
  // Readers pass these locks, and senders do not.
  std::array blockers{worker(1), worker(2)};
  for (pq::Connection& blocker : blockers) blocker.execute(sql("BEGIN; LOCK events IN SHARE MODE"));
  queue_events(db, 50);
  Program dump({"pg_dump", "--format=custom", "--file", file, database.conninfo()});
  wait_until(db, sql("SELECT true FROM pg_stat_activity WHERE application_name = 'pg_dump'"
                     " AND datname = current_database() AND query ~ 'synchronize_seqscans'"
                     " AND wait_event = 'Extension'"));
  for (pq::Connection& blocker : blockers) blocker.execute(sql("COMMIT"));
  EXPECT_EQ(dump.finish().errors, "");

  // Into a cluster that has its workers already.
  const Cluster other({.workers = 1});
  output_of({"pg_restore", "--dbname", other.coordinator().conninfo(), file});
  pq::Connection copy = other.connect();
  copy.execute(sql("SELECT cleave.rebalance()"));
  EXPECT_EQ(differences_in_shop(copy), "");
  copy.execute(sql("INSERT INTO countries VALUES (9, 'new')"));
  EXPECT_EQ(other.node(1).connect().value<int>(sql("SELECT count(*) FROM countries")), 6);
}

TEST_F(Dumps, OfAnOrdinaryRoleRestoreInTwoStepsAndOverTheClusterItself) {
  db.execute(sql("DROP PUBLICATION shop; CREATE ROLE reader LOGIN IN ROLE pg_read_all_data"));
  output_of({"pg_dump", "--format=custom", "--file", file, database.conninfo("reader")});
  const Database copy;
  output_of({"pg_restore", "--schema-only", "--dbname", copy.conninfo(), file});
  output_of({"pg_restore", "--data-only", "--disable-triggers", "--dbname", copy.conninfo(), file});
  expect_working_copy(copy.connect());

  db.execute(trade(1));
  output_of({"pg_restore", "--clean", "--dbname", database.conninfo(), file});
  EXPECT_EQ(db.value<int>(sql("SELECT count(*) FROM cleave.nodes")), 1);
  EXPECT_EQ(db.value<int>(sql("SELECT count(*) FROM customers")), 100);
  db.execute(trade(2));
  EXPECT_EQ(differences_in_shop(db), "");
}

TEST_F(Dumps, AreNotMixedIntoAnotherCatalogAndSetNoIdBack) {
  const Database other;
  pq::Connection mixed = other.connect();
  mixed.execute(
      sql("CREATE EXTENSION cleave; CREATE TABLE own AS SELECT 1 AS id; CREATE TABLE later AS "
          "TABLE own"));
  output_of({"pg_dump", "--file", file, database.conninfo()});
  // The ids that the dump's sequences will give out next.
  for (const char* name : {"cleave_internal.shard_id_seq", "cleave_internal.colocation_id_seq"}) {
    mixed.execute(
        sql("SELECT setval({}, {})", Text{name},
            db.value<std::int64_t>(sql("SELECT pg_sequence_last_value({})", Text{name}))));
  }
  run(mixed, distribute("own", "id", 2));
  EXPECT_THAT(Program({"psql", "-X", "--file", file, other.conninfo()}).finish().errors,
              HasSubstr("Restore into a new database."));
  EXPECT_EQ(differences_in_shop(mixed), "");
  run(mixed, distribute("later", "id", 3));
  EXPECT_EQ(
      text_of(mixed, sql("SELECT count(DISTINCT colocation_id), sum(shard_count) FROM cleave.tables"
                         " WHERE distribution_type <> 'reference'")),
      "2|5");
}

TEST_F(Dumps, WithARowAStatementRestoreAndWithoutAShardLetNoJobBegin) {
  output_of({"pg_dump", "--inserts", "--file", file, database.conninfo()});
  const Database whole;
  output_of({"psql", "-X", "--set=ON_ERROR_STOP=1", "--file", file, whole.conninfo()});
  expect_working_copy(whole.connect());

  const auto shard = db.value<std::string>(
      sql("SELECT max(shard_name::text) FROM cleave.shards WHERE table_name = 'events'::regclass"));
  output_of({"pg_dump", "--exclude-table", shard, "--file", file, database.conninfo()});
  const Database partial;
  output_of({"psql", "-X", "--file", file, partial.conninfo()});
  pq::Connection copy = partial.connect();
  for (const Sql& call :
       {undistribute("orders").call(), sql("SELECT alter_distributed_table('orders', shard_count "
                                           "=> 4, colocate_with => 'none')")}) {
    EXPECT_THAT(error_of(copy, call).detail(), HasSubstr("lacks the shards"));
  }
}

class DumpsOfOwnServers : public Dumps {
 protected:
  DumpsOfOwnServers() : Dumps({.workers = 1, .own_servers = ServerOptions{}}) {}
};

TEST_F(DumpsOfOwnServers, OfAllDatabasesRestoreApartFromTheOriginalAndNeedItsWorkers) {
  db.execute(sql("CREATE ROLE clerk; GRANT SELECT ON orders TO clerk"));
  output_of({"pg_dumpall", "--file", file, "--dbname", database.conninfo()});
  const Server other;
  const Outcome restore = Program({"psql", "-X", "--file", file, other.conninfo()}).finish();
  EXPECT_THAT(restore.errors, testing::MatchesRegex("[^\n]*role \"postgres\" already exists\n"));
  expect_working_copy(other.connect());
  pq::Connection copy = other.connect();
  EXPECT_THAT(error_of(copy, cluster.add_statement(1)).detail(), HasSubstr("of another cluster"));

  const Server spare;
  copy.execute(sql("SELECT cleave.add_node('127.0.0.1', {})", spare.port()));
  copy.execute(sql("SELECT cleave.rebalance()"));
  EXPECT_EQ(differences_in_shop(copy), "");
  copy.execute(sql("INSERT INTO countries VALUES (9, 'new')"));
  EXPECT_EQ(spare.connect().value<int>(sql("SELECT count(*) FROM countries")), 6);
  copy.execute(sql("DROP TABLE orders, customers, countries, events"));
  EXPECT_EQ(differences_in_shop(db), "");

  cluster.node(1).server().stop();
  const Outcome dump = Program({"pg_dump", database.conninfo()}).finish();
  EXPECT_NE(dump.status, 0);
  EXPECT_THAT(dump.errors, HasSubstr("ERROR:  cannot connect to node 1"));
  EXPECT_THAT(output_of({"pg_dump", "--schema-only", database.conninfo()}),
              HasSubstr("CREATE TABLE public.orders"));
}

}  // namespace
}  // namespace cleave::test
