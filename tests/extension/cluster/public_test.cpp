// What cleave offers to every role. A new entry in these lists is a decision: it must do no more
// for its caller than a plain server would, whatever its arguments.

#include <gmock/gmock.h>

#include "extension/reshard/job_control.h"
#include "support/database.h"

namespace cleave::test {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

class Everyone : public DatabaseTest {
 protected:
  // Of the extension's objects in that catalog.
  std::vector<std::string> names(const char* catalog, const Sql& name, const Sql& condition) {
    return db.values<std::string>(
        sql("SELECT {} FROM {} o WHERE {} AND (tableoid, oid) IN ("
            " SELECT classid, objid FROM pg_depend JOIN pg_extension e ON e.oid = refobjid"
            " WHERE deptype = 'e' AND extname = 'cleave') ORDER BY 1",
            name, Identifier{catalog}, condition));
  }

  std::vector<std::string> functions_in(const std::string& schema) {
    return names("pg_proc", sql("proname"),
                 sql("pronamespace = {}::regnamespace"
                     " AND has_function_privilege('public', oid, 'EXECUTE')",
                     Text{schema}));
  }

  std::vector<std::string> relations_with(const std::string& privileges) {
    return names(
        "pg_class", sql("oid::regclass"),
        sql("relkind <> 'c' AND has_table_privilege('public', oid, {})", Text{privileges}));
  }
};

// Those that change something check that the caller owns the table, job or batch, or may use slots.
TEST_F(Everyone, MayCallTheseFunctionsOfTheManual) {
  EXPECT_THAT(
      functions_in("pg_catalog"),
      UnorderedElementsAre("alter_distributed_table", "create_distributed_table",
                           "create_distributed_table_concurrently", "create_reference_table",
                           "get_shard_id_for_distribution_column", "undistribute_table"));
  EXPECT_THAT(functions_in("cleave"),
              UnorderedElementsAre("batch_rows", "cancel", "check", "cutover", "discard_batch",
                                   "drop_slot", "flush", "merge_shards", "move_shard", "pause",
                                   "rebalance_plan", "resume", "retry_batch", "split_shard",
                                   "spread_slot", "verify", "wait"));
}

TEST_F(Everyone, MayCallTheseInternalFunctions) {
  EXPECT_THAT(functions_in("cleave_internal"), testing::UnorderedElementsAreArray({
                                                   "assigns_column",
                                                   "batches_to_dump",
                                                   "column_obstacles",
                                                   "columns_enforcing",
                                                   "computed_value",
                                                   "compared_id",
                                                   "constraint_obstacles",
                                                   "drawn_key",
                                                   "dropped_objects",
                                                   "fingerprint",
                                                   "first_place",
                                                   "hash_equality",
                                                   "identity_obstacles",
                                                   "index_obstacles",
                                                   "insert_statistics",
                                                   "is_confirmed",
                                                   "last_place",
                                                   "may_control",
                                                   "may_read",
                                                   "no_key",
                                                   "place_in",
                                                   "places_in",
                                                   "publication_tables",
                                                   "random_obstacles",
                                                   "readable_up_to",
                                                   "remote_size",
                                                   "row_id",
                                                   "rows_to_dump",
                                                   "server_findings",
                                                   "shard_obstacles",
                                                   "size_of",
                                                   "size_of_leaves",
                                                   "storage_obstacles",
                                                   "table_changes",
                                                   "table_findings",
                                                   "tables_of_publications",
                                                   "trigger_obstacles",
                                               }));
}

TEST_F(Everyone, MayReadTheseRelationsAndChangeNone) {
  EXPECT_THAT(relations_with("SELECT"),
              UnorderedElementsAre(
                  "cleave.broken_batches", "cleave.distribution_queue", "cleave.held_slots",
                  "cleave.jobs", "cleave.new_shards", "cleave.errands", "cleave.nodes",
                  "cleave.shards", "cleave.stat_inserts", "cleave.tables",
                  "cleave_internal.colocation_id_seq", "cleave_internal.distributed_table",
                  "cleave_internal.dumped_batch", "cleave_internal.reference_table",
                  "cleave_internal.shard", "cleave_internal.shard_id_seq"));
  EXPECT_THAT(relations_with("INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER"),
              ElementsAre());
}

TEST_F(Everyone, GetsASuperusersRightsOnlyInAFunctionThatTakesNothingFromItsCaller) {
  EXPECT_THAT(
      names("pg_proc", sql("concat_ws(' ', oid::regprocedure, proconfig[1])"), sql("prosecdef")),
      ElementsAre("cleave_internal.server_findings() search_path=pg_catalog, pg_temp"));
  EXPECT_THAT(names("pg_proc", sql("proname"),
                    sql("prorettype IN ('trigger'::regtype, 'event_trigger'::regtype)"
                        " AND has_function_privilege('public', oid, 'EXECUTE')")),
              ElementsAre());
}

TEST_F(Everyone, CanUseTheViewsAndTheCheck) {
  db.execute(sql("CREATE ROLE guest LOGIN; CREATE TABLE t (id int PRIMARY KEY, n int UNIQUE)"));
  pq::Connection guest = database.connect("guest");
  EXPECT_EQ(text_of(guest, sql("SELECT count(*) FROM cleave.check('t', 'id')"
                               " WHERE severity = 'obstacle'")),
            "2");
  db.execute(sql("ALTER TABLE t DROP n"));
  run(db, distribute("t", "id", 2));
  guest.execute(sql("SELECT cleave.check('t', 'id')"));
  for (const std::string& relation : relations_with("SELECT")) {
    EXPECT_NO_THROW(guest.execute(sql("TABLE {}", Sql::verbatim(relation)))) << relation;
  }
}

TEST_F(Everyone, IsKeptFromTheCatalogEvenAsAWriterOfAllData) {
  db.execute(
      sql("CREATE ROLE writer LOGIN IN ROLE pg_write_all_data, pg_read_all_data;"
          " CREATE ROLE guest LOGIN; CREATE TABLE t (id int)"));
  pq::Connection writer = database.connect("writer");
  writer.execute(
      sql("INSERT INTO t VALUES (1); CREATE TEMP VIEW jobs AS TABLE cleave_internal.job"));
  for (const Sql& statement :
       {sql("INSERT INTO cleave_internal.spread_slot VALUES ('feed')"),
        sql("UPDATE cleave_internal.batch SET inserted_by = 'postgres'"),
        sql("WITH gone AS (DELETE FROM cleave_internal.shard RETURNING 1) TABLE gone"),
        sql("COPY cleave_internal.commit_record FROM STDIN"),
        sql("UPDATE jobs SET paused = true")}) {
    EXPECT_EQ(error_of(writer, statement).state(), sqlstate::kInsufficientPrivilege)
        << statement.text();
  }
}

TEST_F(Everyone, IsKeptFromAJobsNewShardsAndFromWritingToAShard) {
  db.execute(sql(R"(
      CREATE ROLE everywhere LOGIN IN ROLE pg_write_all_data, pg_read_all_data;
      CREATE ROLE guest LOGIN; CREATE ROLE keeper LOGIN;
      CREATE TABLE t AS SELECT 1 AS id; ALTER TABLE t OWNER TO keeper, ENABLE ROW LEVEL SECURITY)"));
  const JobId job = run_until_ready(db, distribute("t", "id", 1));
  const Sql shard = Sql::verbatim(text_of(db, sql("SELECT shard_name FROM cleave.new_shards")));
  db.execute(sql("GRANT ALL ON ALL TABLES IN SCHEMA public TO guest"));
  const auto expect_denied = [&](const Sql& statement) {
    for (const char* role : {"everywhere", "guest"}) {
      pq::Connection session = database.connect(role);
      EXPECT_EQ(error_of(session, statement).state(), sqlstate::kInsufficientPrivilege)
          << role << ": " << statement.text();
    }
  };
  for (const Sql& statement :
       {sql("TABLE {}", shard), sql("COPY {} TO STDOUT", shard), sql("DELETE FROM {}", shard)}) {
    expect_denied(statement);
  }
  EXPECT_EQ(database.connect("keeper").value<int>(sql("TABLE {}", shard)), 1);
  cut_over(db, job);
  db.execute(sql("ALTER TABLE t DISABLE ROW LEVEL SECURITY"));
  expect_denied(sql("DELETE FROM {}", shard));
  EXPECT_EQ(database.connect("everywhere").value<int>(sql("DELETE FROM t RETURNING id")), 1);
}

}  // namespace
}  // namespace cleave::test
