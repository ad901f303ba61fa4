// What a publication lists, takes and refuses when a table is distributed.

#include <gmock/gmock.h>

#include "support/database.h"
#include "support/sandbox.h"

namespace cleave::test::cdc {
namespace {

using testing::HasSubstr;

class CdcPublication : public DatabaseTest {
 protected:
  CdcPublication() {
    db.execute(sql(R"(
        CREATE TABLE t (gone int, id int PRIMARY KEY, v text, secret text);
        ALTER TABLE t DROP gone;
        INSERT INTO t SELECT i, 'old' FROM generate_series(1, 20) i;
        CREATE TABLE plain (id int);
        CREATE TABLE parts (id int) PARTITION BY LIST (id);
        CREATE TABLE part PARTITION OF parts DEFAULT)"));
  }

  void distribute() { db.execute(sql("SELECT create_distributed_table('t', 'id')")); }

  void publish_in_every_way() {
    db.execute(sql(R"(
        CREATE PUBLICATION by_table FOR TABLE t, parts;
        CREATE PUBLICATION by_schema FOR TABLES IN SCHEMA public;
        CREATE PUBLICATION whole FOR ALL TABLES;
        CREATE PUBLICATION by_root FOR ALL TABLES WITH (publish_via_partition_root);
        CREATE PUBLICATION filtered FOR TABLE t (id, v) WHERE (id > 5))"));
  }

  // Without the publications of jobs.
  std::string listing() {
    return text_of(db, sql(R"(
        SELECT pubname, pubviaroot, schemaname, tablename, attnames, rowfilter
        FROM pg_publication_tables JOIN pg_publication USING (pubname)
        WHERE pubname !~ '^cleave_job' ORDER BY 1, 3, 4)"));
  }

  static constexpr const char* kListing =
      "by_root|t|public|parts|{id}|NULL\n"
      "by_root|t|public|plain|{id}|NULL\n"
      "by_root|t|public|t|{id,v,secret}|NULL\n"
      "by_schema|f|public|part|{id}|NULL\n"
      "by_schema|f|public|plain|{id}|NULL\n"
      "by_schema|f|public|t|{id,v,secret}|NULL\n"
      "by_table|f|public|part|{id}|NULL\n"
      "by_table|f|public|t|{id,v,secret}|NULL\n"
      "filtered|f|public|t|{id,v}|(id > 5)\n"
      "whole|f|public|part|{id}|NULL\n"
      "whole|f|public|plain|{id}|NULL\n"
      "whole|f|public|t|{id,v,secret}|NULL";
};

TEST_F(CdcPublication, MadeBeforeDistributionListsTheSameAfterIt) {
  publish_in_every_way();
  EXPECT_EQ(listing(), kListing);
  distribute();
  EXPECT_EQ(listing(), kListing);
}

TEST_F(CdcPublication, MadeAfterDistributionListsTheTableToAnyRole) {
  distribute();
  publish_in_every_way();
  db.execute(sql("CREATE ROLE reader; SET ROLE reader"));
  EXPECT_EQ(listing(), kListing);
}

TEST_F(CdcPublication, CanBeAlteredWithoutASpecialOption) {
  distribute();
  db.execute(sql("CREATE PUBLICATION feed; ALTER PUBLICATION feed ADD TABLE t WHERE (id > 1)"));
  EXPECT_EQ(listing(), "feed|f|public|t|{id,v,secret}|(id > 1)");
  db.execute(sql("ALTER PUBLICATION feed SET TABLE t (id)"));
  db.execute(sql("ALTER PUBLICATION feed SET (publish = 'insert')"));
  EXPECT_EQ(listing(), "feed|f|public|t|{id}|NULL");
  db.execute(sql("ALTER PUBLICATION feed SET (publish_via_partition_root = true)"));
  EXPECT_EQ(listing(), "feed|t|public|t|{id}|NULL");
  db.execute(sql("ALTER PUBLICATION feed SET (publish_via_partition_root = false)"));
  EXPECT_EQ(listing(), "feed|f|public|t|{id}|NULL");
  db.execute(sql("ALTER PUBLICATION feed DROP TABLE t"));
  EXPECT_EQ(listing(), "");
}

TEST_F(CdcPublication, StillRefusesAFilterOnAUsersPartitionedTable) {
  distribute();
  EXPECT_THAT(
      error_of(db, sql("CREATE PUBLICATION feed FOR TABLE t WHERE (id > 1), parts WHERE (id > 1)"))
          .message(),
      HasSubstr("\"parts\""));
}

TEST_F(CdcPublication, RefusesAShard) {
  distribute();
  const auto shard = db.value<std::string>(sql("SELECT min(relation) FROM cleave_internal.shard"));
  const auto name = db.value<std::string>(sql("SELECT {}::oid::regclass", Text{shard}));
  const Error error = error_of(db, sql("CREATE PUBLICATION feed FOR TABLE {}", Identifier{name}));
  EXPECT_EQ(error.state(), sqlstate::kWrongObjectType);
  EXPECT_THAT(error.hint(), HasSubstr("Publish \"t\""));
}

TEST_F(CdcPublication, SurvivesADumpAndRestore) {
  publish_in_every_way();
  distribute();
  const Database restored;
  const std::string dump = new_folder() / "dump";
  output_of({"pg_dump", "--format=custom", "--file", dump, database.conninfo()});
  output_of({"pg_restore", "--exit-on-error", "--dbname", restored.conninfo(), dump});
  db = restored.connect();
  EXPECT_EQ(listing(), kListing);
}

TEST_F(CdcPublication, RefusesTheWritesThatItRefusesOnAPlainTable) {
  const auto outcomes = [&] {
    std::vector<std::string> states;
    for (const char* members : {"t", "t (id, v) WHERE (id > 1)", "t WHERE (v > '')", "t (v)"}) {
      for (const char* write :
           {"UPDATE t SET v = 'new' WHERE id = 1", "DELETE FROM t", "INSERT INTO t VALUES (0)",
            "WITH d AS (DELETE FROM t WHERE id = 1) SELECT",
            "INSERT INTO t VALUES (1) ON CONFLICT (id) DO UPDATE SET v = ''",
            "MERGE INTO t USING (SELECT 1 AS id) s ON s.id = t.id WHEN MATCHED THEN DELETE"}) {
        try {
          db.execute(sql("BEGIN; CREATE PUBLICATION feed FOR TABLE {}; {}", Sql::verbatim(members),
                         Sql::verbatim(write)));
          states.emplace_back("done");
        } catch (const Error& error) {
          states.emplace_back(error.message());
        }
        db.execute(sql("ROLLBACK"));
      }
    }
    return states;
  };
  const std::vector<std::string> expected = outcomes();
  EXPECT_THAT(expected, testing::IsSupersetOf({"done", "cannot update table \"t\""}));
  distribute();
  EXPECT_EQ(outcomes(), expected);
}

TEST_F(CdcPublication, ListsNoScratchTableAtAnyMomentOfAJob) {
  publish_in_every_way();
  for (const char* reshape :
       {"create_distributed_table_concurrently('t', 'id', shard_count => 8, wait => false)",
        "alter_distributed_table('t', shard_count => 5, wait => false)",
        "undistribute_table('t', wait => false)"}) {
    const auto job = db.value<JobId>(sql("SELECT {}", Sql::verbatim(reshape)));
    const Sql outcome =
        sql("SELECT state FROM cleave.jobs WHERE job_id = {} AND state IN ('done', 'failed')", job);
    while (db.query(outcome).empty()) ASSERT_EQ(listing(), kListing) << reshape;
    ASSERT_EQ(text_of(db, outcome), "done");
  }
}

}  // namespace
}  // namespace cleave::test::cdc
