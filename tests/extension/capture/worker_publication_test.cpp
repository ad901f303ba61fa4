// A publication is made on the coordinator, and every worker delivers its part of it.

#include <gmock/gmock.h>

#include "extension/capture/cluster_slots.h"
#include "support/cluster.h"

namespace cleave::test::cdc {
namespace {

using testing::HasSubstr;

class WorkerPublications : public ClusterTest {
 protected:
  using ClusterTest::ClusterTest;

  static std::string listing(Session& node) {
    return text_of(
        node,
        sql("SELECT pubname, schemaname, tablename FROM pg_publication_tables ORDER BY 1, 2, 3"));
  }

  void expect_listed_everywhere(const std::string& expected) {
    EXPECT_EQ(listing(db), expected);
    for (const int id : {1, 2}) {
      pq::Connection node = worker(id);
      EXPECT_EQ(listing(node), expected) << "on node " << id;
    }
  }

  // The statements run on the cluster, and on a plain database whose stream is the oracle.
  void expect_stock_changes(const Sql& definitions, const Sql& distribute, const Sql& publish,
                            const Sql& writes) {
    const Database stock;
    pq::Connection plain = stock.connect();
    plain.execute(sql("{}; {}", definitions, publish));
    const std::string oracle = create_slot(plain, pgoutput());
    plain.execute(writes);
    Messages expected = changes_in(plain, oracle, pgoutput());
    ASSERT_FALSE(expected.empty());

    db.execute(definitions);
    db.execute(distribute);
    db.execute(publish);
    std::vector<pq::Connection> nodes = connect_to_each(cluster, 2);
    const ClusterSlot slots(nodes, pgoutput());
    db.execute(writes);
    Messages found = slots.drain();
    std::ranges::sort(expected);
    std::ranges::sort(found);
    EXPECT_EQ(found, expected);
  }
};

TEST_F(WorkerPublications, AFilterMeansTheSameOnWorkers) {
  expect_stock_changes(
      sql("CREATE TABLE t (id int PRIMARY KEY, kind regclass, body text); CREATE TABLE other ();"
          "ALTER TEXT SEARCH DICTIONARY english_stem (StopWords)"),
      sql("SELECT create_distributed_table('t', 'id', shard_count => 2)"),
      sql("CREATE PUBLICATION feed FOR TABLE t (id) WHERE (kind = 'other'::regclass"
          " OR to_tsvector('english', body) @@ 'who'::tsquery) WITH (publish = 'insert')"),
      sql("INSERT INTO t (id, kind) VALUES (1, 't'), (2, 'other');"
          "INSERT INTO t (id, body) VALUES (3, 'the who'), (4, 'the doors')"));
}

TEST_F(WorkerPublications, ListATableWhereverItsRowsAre) {
  db.execute(sql(R"(CREATE SCHEMA "a b"; CREATE TABLE "a b"."T'" (id int PRIMARY KEY);
                    CREATE PUBLICATION "fe""ed" FOR TABLE "a b"."T'")"));
  const std::string listed = "fe\"ed|a b|T'";
  expect_listed_everywhere(listed);
  for (const Sql& step :
       {sql(R"(create_distributed_table('"a b"."T''"', 'id', shard_count => 1))"),
        sql("cleave.move_shard(shard_id, 3 - node_id) FROM (TABLE cleave.shards LIMIT 1) s"),
        sql(R"(undistribute_table('"a b"."T''"'))"),
        sql(R"(create_reference_table('"a b"."T''"'))"),
        sql(R"(undistribute_table('"a b"."T''"'))")}) {
    SCOPED_TRACE(step.text());
    db.execute(sql("SELECT {}", step));
    expect_listed_everywhere(listed);
  }
  db.execute(sql(R"(DROP SCHEMA "a b" CASCADE; DROP PUBLICATION "fe""ed")"));
  pq::Connection node = worker(1);
  EXPECT_EQ(text_of(node, sql("SELECT pubname FROM pg_publication UNION ALL"
                              " SELECT nspname FROM pg_namespace WHERE nspname = 'a b'")),
            "");
}

TEST_F(WorkerPublications, FollowDefinitionsAsTheyChange) {
  db.execute(sql("CREATE SCHEMA s; CREATE TABLE t (id int PRIMARY KEY, v int)"));
  db.execute(sql("SELECT create_distributed_table('t', 'id', shard_count => 2)"));
  db.execute(sql(
      "CREATE PUBLICATION every FOR ALL TABLES; CREATE PUBLICATION part FOR TABLES IN SCHEMA s"));
  expect_listed_everywhere("every|public|t");
  db.execute(
      sql("CREATE TABLE s.u (id int); CREATE TEMP TABLE own (id int); ALTER TABLE t SET SCHEMA s"));
  expect_listed_everywhere("every|s|t\nevery|s|u\npart|s|t\npart|s|u");
  db.execute(
      sql("DROP PUBLICATION every; ALTER TABLE s.u RENAME TO w; ALTER TABLE s.t RENAME TO u;"
          " ALTER SCHEMA s RENAME TO z; ALTER PUBLICATION part RENAME TO feed"));
  expect_listed_everywhere("feed|z|u\nfeed|z|w");
  db.execute(sql("BEGIN; DROP PUBLICATION feed; ROLLBACK"));
  db.execute(sql("ALTER PUBLICATION feed SET TABLE z.u (id, v) WHERE (id > 0)"));
  db.execute(sql("ALTER PUBLICATION feed SET (publish = 'insert')"));
  pq::Connection node = worker(2);
  const Sql details =
      sql("SELECT attnames, rowfilter, pubinsert, pubdelete FROM pg_publication_tables"
          " JOIN pg_publication USING (pubname)");
  EXPECT_EQ(text_of(node, details), "{id,v}|(id > 0)|t|f");
  db.execute(sql("ALTER TABLE z.u DROP COLUMN v CASCADE"));
  expect_listed_everywhere("");
}

TEST_F(WorkerPublications, ApplyRowFiltersAndColumnLists) {
  expect_stock_changes(sql("CREATE TABLE t (gone int, id int PRIMARY KEY, secret text, v int); "
                           "ALTER TABLE t DROP gone"),
                       sql("SELECT create_distributed_table('t', 'id', shard_count => 4)"),
                       sql("CREATE PUBLICATION feed FOR TABLE t (id, v) WHERE (id % 3 <> 0)"),
                       sql("INSERT INTO t SELECT i, 'hush', i FROM generate_series(1, 30) i;"
                           " UPDATE t SET v = 0 WHERE id < 10; DELETE FROM t WHERE id > 20"));
}

TEST_F(WorkerPublications, ShowPartitionsUnderTheirRootsName) {
  expect_stock_changes(
      sql("CREATE TABLE t (id int, day int, v text, twice int GENERATED ALWAYS AS (2 * id) STORED,"
          " PRIMARY KEY (id, day)) PARTITION BY RANGE (day);"
          " CREATE TABLE early PARTITION OF t FOR VALUES FROM (0) TO (5);"
          " CREATE TABLE late (v text, twice int GENERATED ALWAYS AS (2 * id) STORED, day int NOT "
          "NULL, id int NOT NULL);"
          " ALTER TABLE t ATTACH PARTITION late DEFAULT"),
      sql("SELECT create_distributed_table('t', 'id', shard_count => 2)"),
      sql("CREATE PUBLICATION feed FOR TABLE t WHERE (id <> 7) WITH (publish_via_partition_root)"),
      sql("INSERT INTO t SELECT i, i % 10, 'a' FROM generate_series(1, 30) i; DELETE FROM t WHERE "
          "id < 9;"
          " ALTER TABLE t ADD w int; UPDATE t SET w = id;"
          " CREATE TABLE more PARTITION OF t FOR VALUES FROM (20) TO (30);"
          " INSERT INTO t SELECT i, 25, 'b' FROM generate_series(1, 9) i"));
  expect_listed_everywhere("feed|public|t");

  // The nodes' initial copies add up to the table.
  std::vector<std::string> copied;
  for (const int id : {0, 1, 2}) {
    const std::string lines = output_of(
        {"psql", "-X", "-c", "COPY (SELECT id, day FROM public.t WHERE id <> 8) TO STDOUT",
         cluster.node(id).conninfo() +
             " replication=database options='-c cleave.initial_copy=own'"});
    EXPECT_EQ(lines.empty(), id == 0);
    std::istringstream stream(lines);
    for (std::string line; std::getline(stream, line);) copied.push_back(line);
  }
  EXPECT_THAT(copied, testing::UnorderedElementsAreArray(db.values<std::string>(
                          sql("SELECT id || chr(9) || day FROM t WHERE id <> 8"))));
}

TEST_F(WorkerPublications, ForAllTablesLeaveCleavesCatalogWorking) {
  db.execute(sql("CREATE PUBLICATION feed FOR ALL TABLES; CREATE TABLE t (id int PRIMARY KEY)"));
  db.execute(sql("SELECT create_distributed_table('t', 'id', shard_count => 2)"));
  db.execute(sql("INSERT INTO t SELECT generate_series(1, 10)"));
  wait_until(db, sql("SELECT NOT EXISTS (SELECT FROM cleave_internal.commit_record)"));
  db.execute(sql("SELECT cleave.drain_node(1)"));
  db.execute(sql("SELECT cleave.remove_node(1)"));
  pq::Connection left = worker(1);
  EXPECT_EQ(text_of(left, sql("SELECT to_regclass('t'), (SELECT count(*) FROM pg_publication)")),
            "NULL|0");
}

TEST_F(WorkerPublications, LeaveAWorkersOwnPublicationAlone) {
  worker(2).execute(sql("CREATE PUBLICATION feed"));
  const Error error = error_of(db, sql("CREATE PUBLICATION feed FOR ALL TABLES"));
  EXPECT_THAT(error.message(), HasSubstr("already has a publication \"feed\""));
  EXPECT_EQ(worker(1).value<int>(sql("SELECT count(*) FROM pg_publication")), 0);
}

TEST_F(WorkerPublications, AMoveToANodeWithNoSlotNamesTheCommands) {
  db.execute(sql("CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION feed FOR TABLE t"));
  const std::string slot = create_slot(db, pgoutput());
  const Sql distribute = sql("SELECT create_distributed_table('t', 'id', shard_count => 2)");
  const Error error = error_of(db, distribute);
  EXPECT_THAT(error.hint(), HasSubstr(fmt::format("port={} ", cluster.node(1).server().port())));
  EXPECT_THAT(error.hint(), HasSubstr("PUBLICATION \"feed\" WITH (copy_data = false)"));
  EXPECT_THAT(error.hint(), HasSubstr("cleave.require_slots = off"));
  db.execute(sql("SELECT cleave.spread_slot({})", Text{slot}));
  db.execute(distribute);
}

TEST_F(WorkerPublications, AnotherClientsSlotDoesNotLetAMoveThrough) {
  db.execute(sql("CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION feed FOR TABLE t"));
  db.execute(sql("SELECT cleave.spread_slot({})", Text{create_slot(db, pgoutput())}));
  const std::string lonely = create_slot(db, pgoutput());
  EXPECT_THAT(error_of(db, sql("SELECT create_distributed_table('t', 'id')")).detail(),
              HasSubstr(lonely));
}

TEST_F(WorkerPublications, KeepRowsBeforeATruncateThatIsNotPublished) {
  expect_stock_changes(sql("CREATE TABLE t (id int PRIMARY KEY)"),
                       sql("SELECT create_distributed_table('t', 'id', shard_count => 1)"),
                       sql("CREATE PUBLICATION feed FOR TABLE t WITH (publish = 'insert')"),
                       sql("INSERT INTO t VALUES (1); TRUNCATE t"));
}

TEST_F(WorkerPublications, SendANewColumnAndTakeANameWhileOtherDdlIsOpen) {
  db.execute(sql(R"(
      CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
      CREATE TABLE low PARTITION OF t DEFAULT; CREATE TABLE old (id int); CREATE TABLE new (id int);
      CREATE PUBLICATION feed FOR ALL TABLES WITH (publish_via_partition_root))"));
  db.execute(sql("SELECT create_distributed_table('t', 'id', shard_count => 1)"));
  db.execute(sql("SELECT create_distributed_table('new', 'id', colocate_with => 't')"));
  pq::Connection holder = worker(db.value<int>(sql("SELECT min(node_id) FROM cleave.shards")));
  const std::string slot = create_slot(holder, pgoutput());
  pq::Connection other = cluster.connect();
  int made = 0;
  for (const Sql& migration :
       {sql("ALTER TABLE t ADD w text; INSERT INTO t VALUES (1, 'precious')"),
        sql("DROP TABLE old; ALTER TABLE new RENAME TO old")}) {
    // A new table only tries for the lock on the workers' copies, and a publication waits for it.
    const Identifier name{fmt::format("x{}", ++made)};
    other.execute(sql("BEGIN; CREATE TABLE {} (); CREATE PUBLICATION {}", name, name));
    db.send(migration);
    wait_until_blocked(other, db.backend());
    other.execute(sql("COMMIT"));
    db.finish();
  }
  EXPECT_THAT(changes_in(holder, slot, pgoutput()), testing::ElementsAre(HasSubstr("precious")));
}

class WorkerPublicationsOnOwnServers : public WorkerPublications {
 protected:
  WorkerPublicationsOnOwnServers()
      : WorkerPublications({.workers = 2, .added = 1, .own_servers = ServerOptions{}}) {}
};

TEST_F(WorkerPublicationsOnOwnServers, ReachANodeThatIsAddedLaterOrWasDown) {
  db.execute(sql("CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION feed FOR ALL TABLES"));
  const std::string slot = create_slot(db, pgoutput());
  db.execute(sql("SELECT cleave.spread_slot({})", Text{slot}));
  cluster.add(2);
  expect_listed_everywhere("feed|public|t");
  const Sql slots = sql("SELECT count(*) FROM pg_replication_slots");
  EXPECT_EQ(worker(2).value<int>(slots), 1);

  cluster.node(2).server().stop();
  db.execute(sql("CREATE TABLE u (id int)"));
  EXPECT_THAT(error_of(db, sql("CREATE PUBLICATION other")).message(), HasSubstr("node 2"));
  cluster.node(2).server().start();
  pq::Connection back = worker(2);
  wait_until("the node lists the new table", [&] { return listing(back) == listing(db); });

  db.execute(sql("SELECT cleave.remove_node(2)"));
  EXPECT_EQ(back.value<int>(slots), 0);
  db.execute(sql("SELECT cleave.drop_slot({})", Text{slot}));
  EXPECT_EQ(db.value<int>(slots) + worker(1).value<int>(slots), 0);
}

}  // namespace
}  // namespace cleave::test::cdc
