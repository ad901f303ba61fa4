// Which shard a key is in, and which tables keep equal keys together.

#include <gmock/gmock.h>

#include "extension/reshard/inspection.h"
#include "extension/reshard/job_control.h"
#include "support/database.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class Colocation : public DatabaseTest {
 protected:
  Colocation() {
    db.execute(sql(R"(
        SET cleave.shard_count = 2;
        CREATE TABLE a AS SELECT g AS id, g * 7 AS other FROM generate_series(1, 50) g;
        CREATE TABLE b AS TABLE a;
        CREATE TABLE c AS TABLE a;
        CREATE TABLE words AS SELECT id::text FROM a)"));
  }

  // The tables of each colocation group, a group a line.
  std::string groups() {
    return sorted_text_of(db,
                          sql("SELECT string_agg(table_name::text, ' ' ORDER BY table_name::text) "
                              "FROM cleave.tables GROUP BY colocation_id"));
  }

  int rows_in_another_shard(const std::string& table, const std::string& column) {
    return db.value<int>(
        sql("SELECT count(*) FROM {} r LEFT JOIN cleave.shards s "
            "ON s.shard_id = get_shard_id_for_distribution_column({}, r.{}) "
            "WHERE s.shard_name::text::regclass IS DISTINCT FROM r.tableoid",
            Identifier{table}, Text{table}, Identifier{column}));
  }
};

TEST_F(Colocation, DefaultJoinsTablesOfTheSameKeyTypeAndShardCount) {
  run(db, distribute_with("a", "id", "default"));
  run(db, distribute_with("b", "other", "default"));
  run(db, distribute_with("words", "id", "default"));
  db.execute(sql("SELECT create_distributed_table('c', 'id', shard_count => 3)"));
  EXPECT_EQ(groups(), "a b\nc\nwords");
  EXPECT_EQ(layout_of(db, "a"), "2/0 2/1");
}

TEST_F(Colocation, NoneStartsAGroupThatDefaultDoesNotJoin) {
  run(db, distribute_with("a", "id", "none"));
  run(db, distribute_with("b", "id", "default"));
  run(db, distribute_with("c", "id", "none"));
  EXPECT_EQ(groups(), "a\nb\nc");
}

TEST_F(Colocation, ATableTakesTheUnevenLayoutOfItsPartnerAndFollowsItsSplitsAndMerges) {
  run(db, distribute("a", "id", 2));
  run(db, split_first_shard("a"));
  run(db, distribute_with("b", "id", "a"));
  EXPECT_EQ(layout_of(db, "b"), "2/1 4/0 4/2");
  run(db, split_first_shard("b"));
  EXPECT_EQ(layout_of(db, "a"), "2/1 4/2 8/0 8/4");
  run(db, merge_all_shards("a"));
  EXPECT_EQ(layout_of(db, "b"), "1/0");
  EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM a JOIN b USING (id)")), "50");
}

TEST_F(Colocation, ChangingTheShardCountTakesTheGroupAlongOrLeavesIt) {
  run(db, distribute("a", "id", 2));
  run(db, distribute_with("b", "id", "a"));
  run(db, change_shard_count("a", 3));
  EXPECT_EQ(groups(), "a b");
  EXPECT_EQ(layout_of(db, "b"), "3/0 3/1 3/2");
  db.execute(
      sql("SELECT alter_distributed_table('a', shard_count => 1, cascade_to_colocated => false)"));
  EXPECT_EQ(groups(), "a\nb");
  EXPECT_EQ(layout_of(db, "b"), "3/0 3/1 3/2");
  db.execute(sql("SELECT alter_distributed_table('a', colocate_with => 'b')"));
  EXPECT_EQ(groups(), "a b");
  EXPECT_EQ(layout_of(db, "a"), "3/0 3/1 3/2");
}

TEST_F(Colocation, IsRefusedWithAnotherKeyTypeOrAPlainTable) {
  run(db, distribute("a", "id", 2));
  const Error mismatch = error_of(db, distribute_with("words", "id", "a").call());
  EXPECT_THAT(mismatch.message() + mismatch.detail(),
              testing::AllOf(HasSubstr("words"), HasSubstr("text"), HasSubstr("integer")));
  const Error plain = error_of(db, distribute_with("b", "id", "c").call());
  EXPECT_THAT(plain.message() + plain.detail(), HasSubstr("not distributed"));
  EXPECT_EQ(groups(), "a");
}

TEST_F(Colocation, ATableCannotJoinAGroupWhoseLayoutIsChanging) {
  run(db, distribute("a", "id", 2));
  const JobId job = run_until_ready(db, split_first_shard("a"));
  EXPECT_EQ(error_of(db, distribute_with("b", "id", "a").call()).state(), sqlstate::kInUse);
  cut_over(db, job);

  const JobId joining = run_until_ready(db, distribute_with("b", "id", "a"));
  EXPECT_EQ(error_of(db, split_first_shard("a").call()).state(), sqlstate::kInUse);
  cut_over(db, joining);
  EXPECT_EQ(layout_of(db, "b"), layout_of(db, "a"));
}

TEST_F(Colocation, TheShardOfAValueIsTheOneThatHoldsItsRows) {
  db.execute(sql("INSERT INTO a VALUES (NULL, NULL)"));
  run(db, distribute("a", "id", 3));
  run(db, split_first_shard("a"));
  run(db, distribute("words", "id", 3));
  EXPECT_EQ(rows_in_another_shard("a", "id"), 0);
  EXPECT_EQ(rows_in_another_shard("words", "id"), 0);
  db.execute(sql("SELECT alter_distributed_table('a', distribution_column => 'other')"));
  EXPECT_EQ(rows_in_another_shard("a", "other"), 0);
  EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM a")), "51");
}

TEST_F(Colocation, TheShardOfAValueDoesNotDependOnHowItIsSpelled) {
  run(db, distribute("a", "id", 4));
  EXPECT_EQ(text_of(db, sql("SELECT count(DISTINCT shard) FROM unnest(ARRAY["
                            "get_shard_id_for_distribution_column('a', 42), "
                            "get_shard_id_for_distribution_column('a', '42'), "
                            "get_shard_id_for_distribution_column('a', 42::bigint), "
                            "get_shard_id_for_distribution_column('a', 42::numeric)]) shard")),
            "1");
  EXPECT_THAT(error_of(db, sql("SELECT get_shard_id_for_distribution_column('b', 1)")).message(),
              HasSubstr("not distributed"));
}

}  // namespace
}  // namespace cleave::test
