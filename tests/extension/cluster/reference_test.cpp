#include <gmock/gmock.h>

#include <thread>

#include "support/cluster.h"
#include "support/requirements.h"

namespace cleave::test {

using testing::HasSubstr;

class ReferenceTable : public ClusterTest {
 protected:
  explicit ReferenceTable(int added = 2) : ClusterTest({.workers = 2, .added = added}) {}

  // Runs the statements as one transaction, and compares every copy with the table.
  void expect_copies_after(const Sql& statements, const std::string& table = "r") {
    SCOPED_TRACE(statements.text());
    db.execute(sql("BEGIN; {}; COMMIT", statements));
    const Sql digest =
        sql("SELECT count(*), md5(string_agg(t::text, ',' ORDER BY t::text)) FROM {} t",
            Identifier{table});
    for (const int node :
         db.values<int>(sql("SELECT node_id FROM cleave.nodes WHERE node_id > 0"))) {
      pq::Connection copy = worker(node);
      EXPECT_EQ(text_of(copy, digest), text_of(db, digest));
    }
  }
};

TEST_F(ReferenceTable, CopiesFollowEveryKindOfWrite) {
  for (const Sql& key : {sql("PRIMARY KEY"), sql("UNIQUE DEFERRABLE"), sql("")}) {
    SCOPED_TRACE(key.text());
    expect_copies_after(
        sql("CREATE TABLE r (gone int, id int {}, doc json, at point, luck float8 DEFAULT "
            "random(), body text,"
            "                twice int GENERATED ALWAYS AS (id * 2) STORED);"
            "ALTER TABLE r DROP gone; INSERT INTO r SELECT generate_series(1, 50);"
            "SELECT create_reference_table('r'); INSERT INTO r (id, doc, at) VALUES (0, '[1, 2]', "
            "'(1,2)')",
            key));
    for (const Sql& write :
         {sql("UPDATE r SET luck = random(), body = repeat(md5(id::text), 3000) WHERE id < 5"),
          sql("UPDATE r SET id = -id; UPDATE r SET id = -id; DELETE FROM r WHERE id % 7 = 3"),
          sql("INSERT INTO r (id, body) SELECT id, repeat('x', 500) FROM generate_series(100, "
              "5000) id;"
              "UPDATE r SET body = body || 'y'"),
          sql("UPDATE r SET luck = 1 WHERE id = 1; SAVEPOINT a; DELETE FROM r; CREATE TEMP TABLE "
              "ddl ();"
              "ROLLBACK TO a; SAVEPOINT b; UPDATE r SET luck = 2 WHERE id < 3; RELEASE b"),
          sql("DELETE FROM r WHERE id = 2; SAVEPOINT a; TRUNCATE r; ROLLBACK TO a"),
          sql("DELETE FROM r WHERE id = 1; TRUNCATE r; INSERT INTO r VALUES (1), (2)"),
          sql("SET LOCAL session_replication_role = replica; UPDATE r SET luck = 3"),
          sql("ALTER TABLE r DISABLE TRIGGER ALL; UPDATE r SET luck = 4; ALTER TABLE r ENABLE "
              "TRIGGER ALL")}) {
      expect_copies_after(write);
    }
    if (key.text() != "PRIMARY KEY") {
      expect_copies_after(
          sql("UPDATE r SET id = 3 - id; INSERT INTO r (luck) VALUES (0), (0), (0)"));
      expect_copies_after(
          sql("DELETE FROM r WHERE ctid IN (SELECT ctid FROM r WHERE id IS NULL LIMIT 2)"));
    }
    db.execute(sql("SELECT undistribute_table('r')"));
    pq::Connection copy = worker(1);
    EXPECT_EQ(text_of(copy, sql("SELECT to_regclass('r'), count(*) FROM cleave.tables")), "NULL|0");
    db.execute(sql("UPDATE r SET luck = 5; DROP TABLE r"));
  }
}

TEST_F(ReferenceTable, CopiesFollowNestedAndConcurrentWriters) {
  expect_copies_after(sql(R"(
      CREATE TABLE r (id int, n int);
      SELECT create_reference_table('r');
      CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN UPDATE r SET n = n + 1; CREATE TEMP TABLE ddl (); DROP TABLE ddl; RETURN NULL; END';
      CREATE TRIGGER "A" AFTER INSERT ON r FOR EACH ROW EXECUTE FUNCTION bump();
      INSERT INTO r VALUES (1, 0), (1, 0), (1, 0), (2, 0))"));
  {
    std::vector<std::jthread> writers(3);
    for (std::jthread& writer : writers) {
      writer = std::jthread([&] {
        pq::Connection client = cluster.connect();
        for (int round = 0; round < 50; ++round) {
          EXPECT_NO_THROW(
              client.execute(sql("UPDATE r SET n = (n + 1) % 2 WHERE ctid = (SELECT ctid FROM r "
                                 "ORDER BY random() LIMIT 1)")));
        }
      });
    }
  }
  expect_copies_after(sql("SELECT"));
}

class LateWorker : public ReferenceTable {
 protected:
  LateWorker() : ReferenceTable(0) {}
};

TEST_F(LateWorker, GetsTheReferenceTablesAndForeignKeysHold) {
  db.execute(sql("CREATE ROLE owner LOGIN; GRANT CREATE ON SCHEMA public TO owner"));
  pq::Connection owner = database.connect("owner");
  owner.execute(
      sql("CREATE TYPE mood AS ENUM ('glad'); CREATE TABLE r (id int PRIMARY KEY, m mood);"
          "SELECT create_reference_table('r'); INSERT INTO r VALUES (1, 'glad'), (2, NULL)"));
  EXPECT_EQ(text_of(db, sql("SELECT table_name, distribution_type FROM cleave.tables")),
            "r|reference");
  expect_copies_after(cluster.add_statement(1));
  expect_copies_after(
      sql("INSERT INTO r VALUES (3); {}; INSERT INTO r VALUES (4)", cluster.add_statement(2)));

  owner.execute(
      sql("CREATE TABLE d (id int, r int REFERENCES r ON DELETE CASCADE);"
          "SELECT create_distributed_table('d', 'id', shard_count => 2);"
          "INSERT INTO d SELECT id, 1 + id % 2 FROM generate_series(1, 10) id"));
  EXPECT_EQ(error_of(owner, sql("INSERT INTO d VALUES (1, 9)")).state(), SqlState{"23503"});

  // A join sees the transaction's own writes, which the copies do not have yet.
  owner.execute(
      sql("PREPARE glad AS SELECT count(*) FROM d JOIN r ON r.id = d.r WHERE m = 'glad'"));
  EXPECT_EQ(text_of(owner, sql("EXECUTE glad")), "5");
  EXPECT_EQ(text_of(owner, sql("BEGIN; UPDATE r SET m = 'glad'; EXECUTE glad")), "10");
  EXPECT_EQ(text_of(owner, sql("ROLLBACK; EXECUTE glad")), "5");
  // Nor does a snapshot from before the copies were filled find them empty.
  db.execute(sql("CREATE TABLE late AS SELECT 1 AS id; GRANT SELECT ON late TO owner"));
  owner.execute(sql("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE d"));
  db.execute(sql("SELECT create_reference_table('late')"));
  EXPECT_EQ(text_of(owner, sql("SELECT count(*) FROM d JOIN late ON late.id = d.r")), "5");
  owner.execute(sql("COMMIT"));

  pq::Connection copy = worker(1);
  require_wal2json(copy);
  copy.execute(
      sql("SELECT pg_create_logical_replication_slot(current_database(), 'wal2json', true)"));
  expect_copies_after(sql("DELETE FROM r WHERE id = 1; UPDATE r SET m = NULL"));
  EXPECT_EQ(text_of(owner, sql("SELECT count(*) FROM d")), "5");
  const std::string stream = text_of(
      copy, sql("SELECT data FROM pg_logical_slot_get_changes(current_database(), NULL, NULL)"));
  EXPECT_THAT(stream, testing::Not(HasSubstr(R"("table":"r")")));
  EXPECT_THAT(error_of(copy, sql("DELETE FROM r")).hint(), HasSubstr("coordinator"));

  owner.execute(
      sql("CREATE UNLOGGED TABLE u (); CREATE TABLE p (id int) PARTITION BY LIST (id);"
          "CREATE VIEW v AS SELECT; DROP TABLE d"));
  db.execute(sql("CREATE TABLE others ()"));
  for (const auto& [table, reason] : std::map<std::string, std::string>{{"r", "already"},
                                                                        {"u", "unlogged"},
                                                                        {"p", "partitioned"},
                                                                        {"v", "a view"},
                                                                        {"others", "owner"}}) {
    EXPECT_THAT(error_of(owner, sql("SELECT create_reference_table({})", Text{table})).detail(),
                HasSubstr(reason));
  }
  EXPECT_THAT(error_of(owner, sql("ALTER TABLE r SET (user_catalog_table)")).detail(),
              HasSubstr("decoders"));
  db.execute(sql("SELECT cleave.remove_node(1)"));
  EXPECT_EQ(text_of(copy, sql("SELECT to_regclass('r')")), "NULL");
}

TEST_F(ReferenceTable, CopiesFollowMigrations) {
  expect_copies_after(
      sql("CREATE TABLE r (id int PRIMARY KEY, old text); INSERT INTO r VALUES (1), (2);"
          "SELECT create_reference_table('r')"));
  expect_copies_after(
      sql("INSERT INTO r VALUES (3); ALTER TABLE r ADD luck float8 NOT NULL DEFAULT random(),"
          " ADD n serial, DROP old; UPDATE r SET n = -n"));
  expect_copies_after(
      sql("ALTER TABLE r ALTER luck TYPE text USING luck * 2; DELETE FROM r WHERE id = 1"));
  expect_copies_after(sql("UPDATE r SET n = 0; ALTER TABLE r RENAME TO s; UPDATE s SET n = 1"),
                      "s");
  for (const Sql& drop : {sql("EXTENSION cleave"), sql("SCHEMA cleave_internal")}) {
    EXPECT_EQ(error_of(db, sql("DROP {} CASCADE", drop)).state(), sqlstate::kDependentObjects);
  }
  db.execute(sql("BEGIN; DELETE FROM s; DROP TABLE s; COMMIT"));
  for (const int node : {0, 1, 2}) {
    pq::Connection each = worker(node);
    EXPECT_EQ(text_of(each, sql("SELECT to_regclass('s'), count(*) FROM cleave.tables")), "NULL|0");
  }
}

}  // namespace cleave::test
