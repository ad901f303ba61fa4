// Runs each file of tests/cases/tables on a table that is reshaped and on one that is left alone.

#include <gmock/gmock.h>

#include <algorithm>

#include "extension/reshard/inspection.h"
#include "extension/reshard/job_control.h"
#include "extension/reshard/table_case.h"
#include "support/cluster.h"
#include "support/process.h"
#include "support/requirements.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

// Returns the errors.
template <class Source>
std::string restore(const Source& from, const Database& into) {
  const std::string file = new_folder() / "dump.sql";
  output_of({"pg_dump", "--no-sync", "--file", file, from.conninfo()});
  const Outcome outcome =
      Program({"psql", "-X", "-v", "ON_ERROR_STOP=1", "--file", file, into.conninfo()}).finish();
  return outcome.status == 0 ? "" : outcome.errors;
}

// A mode sets the stage, and hands follow() the reshape during which the case's statements run.
class TableCases : public ClusterTest, public testing::WithParamInterface<std::string> {
 protected:
  explicit TableCases(int workers = 0) : ClusterTest({.workers = workers}) {}

  void SetUp() override {
    const int version = major_version_of(db);
    if (version < shape.since || version > shape.until) GTEST_SKIP() << "not in this version";
    const Sql setup = fit_to_build(db, shape.setup);
    db.execute(sql("CREATE ROLE alice; CREATE ROLE bob; CREATE EXTENSION amcheck"));
    plain.execute(sql("CREATE EXTENSION cleave; CREATE EXTENSION amcheck"));
    db.execute(setup);
    plain.execute(setup);
  }

  void distribute_in_transaction() {
    db.execute(sql("BEGIN; SELECT create_distributed_table({}, {}, shard_count => 1); COMMIT",
                   Text{shape.table}, Text{shape.key}));
  }

  void follow(const Reshape& reshape) {
    const JobId job = run_until_ready(db, reshape);
    compare(shape.during);
    cut_over(db, job);
    compare_contents("after the cutover");
    compare(shape.after);
    compare_contents("after the last statement");
  }

  void compare(const std::vector<Sql>& statements) {
    for (const Sql& statement : statements) {
      const std::string expected = outcome_of(plain_client, statement);
      // A statement that PostgreSQL cannot even read would agree on both sides, and test nothing.
      EXPECT_THAT(expected, testing::Not(testing::MatchesRegex("ERROR 42(601|703|883|P01)")))
          << statement.text();
      EXPECT_EQ(outcome_of(client, statement), expected) << statement.text();
    }
  }

  void compare_contents(const std::string& when) { compare_contents_of(db, when); }

  void compare_contents_of(Session& reshaped, const std::string& when) {
    SCOPED_TRACE(when);
    for (const std::string& query : plain.values<std::string>(sql(R"(
        SELECT format('SELECT %s FROM %s', CASE relkind WHEN 'S' THEN 'last_value' ELSE '*' END,
                      oid::regclass)
        FROM pg_class
        WHERE oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm', 'S')
          AND relnamespace::regnamespace::text !~ '^cleave')"))) {
      EXPECT_EQ(sorted_text_of(reshaped, Sql::verbatim(query)),
                sorted_text_of(plain, Sql::verbatim(query)))
          << query;
    }
    check_storage(reshaped);
    EXPECT_EQ(leftovers_in(reshaped), "");
  }

  // pg_dump would inherit what the case has set for the job's sessions.
  void reset_settings() {
    db.execute(sql("ALTER DATABASE {} RESET ALL", Identifier{database.name()}));
    db.execute(sql("ALTER DATABASE {} RESET ALL", Identifier{plain_database.name()}));
  }

  // Some shapes do not survive a dump even as plain tables.
  void compare_after_restoring() {
    reset_settings();
    const Database copy;
    if (const std::string errors = restore(database, copy); !errors.empty()) {
      EXPECT_NE(restore(plain_database, Database()), "") << errors;
      return;
    }
    pq::Connection restored = copy.connect();
    compare_contents_of(restored, "after a dump and restore");
    EXPECT_EQ(layout_of(restored, shape.table), layout_of(db, shape.table));
  }

  void compare_schemas() {
    reset_settings();
    EXPECT_EQ(schema_of(database.conninfo()), schema_of(plain_database.conninfo()));
  }

  const TableCase shape = TableCase::read(GetParam());
  Database plain_database;
  pq::Connection plain = plain_database.connect();
  // The case's statements may change their session, so they have connections of their own.
  pq::Connection client = database.connect();
  pq::Connection plain_client = plain_database.connect();
};

TEST_P(TableCases, MatchAPlainTableWhileDistributed) {
  follow(distribute(shape.table, shape.key, 3));
  EXPECT_EQ(layout_of(db, shape.table), "3/0 3/1 3/2");
  compare_after_restoring();
}

TEST_P(TableCases, MatchAPlainTableWhileSplitAndThroughEveryOtherReshape) {
  distribute_in_transaction();
  compare_contents("after distributing in a transaction block");
  follow(split_first_shard(shape.table));
  EXPECT_EQ(layout_of(db, shape.table), "2/0 2/1");

  run(db, merge_all_shards(shape.table));
  EXPECT_EQ(layout_of(db, shape.table), "1/0");
  compare_contents("after merging");

  run(db, change_shard_count(shape.table, 3));
  EXPECT_EQ(layout_of(db, shape.table), "3/0 3/1 3/2");
  compare_contents("after changing the shard count");

  run(db, undistribute(shape.table));
  EXPECT_EQ(layout_of(db, shape.table), "");
  compare_contents("after undistributing");
  compare_schemas();
}

class TableCasesOnWorkers : public TableCases {
 protected:
  TableCasesOnWorkers() : TableCases(2) {}
};

TEST_P(TableCasesOnWorkers, MatchAPlainTableWhileSplitAcrossTwo) {
  distribute_in_transaction();
  follow(split_first_shard_across(shape.table));
}

std::vector<std::string> cases_for_workers() {
  std::vector<std::string> names = TableCase::names();
  std::erase_if(names,
                [](const std::string& name) { return name.starts_with("coordinator-only"); });
  return names;
}

std::string name_of(const testing::TestParamInfo<std::string>& each) {
  std::string name = each.param;
  std::ranges::replace(name, '-', '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(, TableCases, testing::ValuesIn(TableCase::names()), name_of);
INSTANTIATE_TEST_SUITE_P(, TableCasesOnWorkers, testing::ValuesIn(cases_for_workers()), name_of);

}  // namespace
}  // namespace cleave::test
