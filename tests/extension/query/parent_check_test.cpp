#include "support/cluster.h"

namespace cleave::test {
namespace {

// The parameter is the number of workers.
class ParentCheck : public ClusterTest, public testing::WithParamInterface<int> {
 protected:
  ParentCheck() : ClusterTest({.workers = GetParam()}) {}

  // How the statement ends in REPEATABLE READ, if the other one commits after its snapshot.
  std::string outcome(bool distributed, const Sql& other, const Sql& statement) {
    db.execute(sql(R"(DROP TABLE IF EXISTS child, parent;
                      CREATE TABLE parent (id int PRIMARY KEY);
                      CREATE TABLE child (id int PRIMARY KEY REFERENCES parent);
                      INSERT INTO parent VALUES (1))"));
    if (distributed) {
      db.execute(sql(R"(SELECT create_distributed_table('parent', 'id', shard_count => 2);
                        SELECT create_distributed_table('child', 'id', shard_count => 2))"));
    }
    pq::Connection session = cluster.connect();
    session.execute(sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT"));
    db.execute(other);
    try {
      session.execute(sql("{}; COMMIT", statement));
      return "committed";
    } catch (const Error& error) {
      return std::string{error.state().text()};
    }
  }
};

TEST_P(ParentCheck, InRepeatableReadSeesWhatItSeesInAPlainTable) {
  const Sql add_child = sql("INSERT INTO child VALUES (1)");
  const Sql remove_parent = sql("DELETE FROM parent");
  for (const bool distributed : {false, true}) {
    SCOPED_TRACE(distributed);
    EXPECT_EQ(outcome(distributed, sql("INSERT INTO parent VALUES (2)"),
                      sql("INSERT INTO child VALUES (2)")),
              "23503");
    EXPECT_EQ(outcome(distributed, remove_parent, add_child), "40001");
    EXPECT_EQ(outcome(distributed, add_child, remove_parent), "23503");
    EXPECT_EQ(
        outcome(distributed, sql("SELECT"),
                sql("WITH own AS (INSERT INTO parent VALUES (3)) INSERT INTO child VALUES (3)")),
        "committed");
    EXPECT_EQ(outcome(distributed, sql("SELECT"),
                      sql("{}; WITH gone AS ({} RETURNING id) INSERT INTO parent TABLE gone",
                          add_child, remove_parent)),
              "committed");
  }
}

INSTANTIATE_TEST_SUITE_P(Workers, ParentCheck, testing::Values(0, 2));

}  // namespace
}  // namespace cleave::test
