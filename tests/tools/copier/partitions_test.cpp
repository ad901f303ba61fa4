// Rows come and go with partitions, and the server sends no change for them.

#include <gmock/gmock.h>

#include "support/cluster.h"
#include "support/database.h"
#include "tools/copier/copy_command.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

// A task that has copied the partitioned table t.
class Followed {
 public:
  Followed(const std::string& conninfo, Session& source) : conninfo_(conninfo), source_(source) {
    target.execute(sql("CREATE TABLE t (id int PRIMARY KEY)"));
    source.execute(sql(R"(
        CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
        CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20);
        CREATE TABLE spare PARTITION OF t FOR VALUES FROM (20) TO (30);
        CREATE TABLE loose (LIKE t INCLUDING ALL);
        INSERT INTO t VALUES (1), (2), (11); INSERT INTO loose VALUES (31), (32))"));
    expect_same_after("SELECT");
  }
  ~Followed() { Program(command({"--drop"})).finish(); }

  Command command(Command options) const {
    options.insert(options.end(), {"--task", "one"});
    return copy_command(conninfo_, to.conninfo(), options);
  }
  Command following() const { return command({"--table", "t", "--follow"}); }
  Command draining() const { return command({"--table", "t", "--follow", "--drain"}); }

  void expect_same_after(const std::string& changes) {
    source_.execute(Sql::verbatim(changes));
    EXPECT_TRUE(succeeds(Program(draining()))) << changes;
    EXPECT_EQ(contents_of(target, "t"), contents_of(source_, "t")) << changes;
  }

  static void expect_stop(Program&& program) {
    const Outcome outcome = program.finish();
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.errors, HasSubstr("a partition of public.t was truncated"));
  }

  Database to;
  pq::Connection target = to.connect();

 private:
  std::string conninfo_;
  Session& source_;
};

class CopierPartitions : public DatabaseTest {
 protected:
  Followed task{database.conninfo(), db};
};

class CopierPartitionsStop : public CopierPartitions,
                             public testing::WithParamInterface<const char*> {};

TEST_P(CopierPartitionsStop, EveryRun) {
  db.execute(Sql::verbatim(GetParam()));
  for (int run = 0; run < 2; ++run) Followed::expect_stop(Program(task.draining()));
}

INSTANTIATE_TEST_SUITE_P(
    , CopierPartitionsStop,
    testing::Values("TRUNCATE low; INSERT INTO t VALUES (3), (4)",
                    "ALTER TABLE t DETACH PARTITION low", "DROP TABLE high",
                    "ALTER TABLE t ATTACH PARTITION loose DEFAULT",
                    "DROP TABLE low; ALTER TABLE t ATTACH PARTITION loose DEFAULT",
                    "ALTER TABLE t DETACH PARTITION low; UPDATE low SET id = id + 5;"
                    "ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (10)",
                    "CREATE TABLE brief PARTITION OF t DEFAULT; INSERT INTO t VALUES (40);"
                    "COMMIT; DROP TABLE brief",
                    "CREATE TABLE young PARTITION OF t DEFAULT; INSERT INTO t VALUES (40);"
                    "TRUNCATE young"));

TEST_F(CopierPartitions, ThatLeaveTheRowsAloneStopNothing) {
  for (const char* change :
       {"CREATE TABLE next PARTITION OF t FOR VALUES FROM (40) TO (50)", "VACUUM FULL low",
        "DROP TABLE spare; CREATE TABLE rest PARTITION OF t DEFAULT; INSERT INTO t VALUES (60)",
        "TRUNCATE t; INSERT INTO t VALUES (5), (45)"}) {
    task.expect_same_after(change);
  }
}

TEST_F(CopierPartitions, AreCountedRightUnderWrites) {
  Program follower(task.following());
  db.execute(sql("CREATE TABLE rest PARTITION OF t DEFAULT; INSERT INTO t VALUES (100)"));
  const Sql counted = sql("SELECT cardinality(partitions) = 8 FROM cleave_copy.target");
  int id = 100;
  wait_until("the new partition is accepted", [&] {
    for (int more = 0; more < 50; ++more) db.execute(sql("INSERT INTO t VALUES ({})", ++id));
    db.execute(sql("DELETE FROM t WHERE id = {}", id - 7));
    return !follower.running() || task.target.value<bool>(counted);
  });
  ASSERT_TRUE(follower.running()) << follower.finish().errors;
  db.execute(sql("TRUNCATE high"));
  Followed::expect_stop(std::move(follower));
}

TEST_F(CopierPartitions, ThatAreShardsCannotBeRewrittenUnseen) {
  db.execute(sql("CREATE TABLE d (id int PRIMARY KEY, v int); INSERT INTO d VALUES (1, 1)"));
  db.execute(sql("SELECT create_distributed_table('d', 'id', shard_count => 2)"));
  const Command copy = copy_command(database.conninfo(), task.to.conninfo(), {"--table", "d"});
  const auto with = [&](Command options) {
    options.insert(options.begin(), copy.begin(), copy.end());
    return options;
  };
  ASSERT_TRUE(succeeds(Program(with({"--follow", "--drain"}))));
  db.execute(sql("ALTER TABLE d ALTER v TYPE int USING v * 2"));
  EXPECT_THAT(Program(with({"--follow", "--drain"})).finish().errors, HasSubstr("has rewritten"));
  EXPECT_TRUE(succeeds(Program(with({"--drop"}))));
}

using CopierPartitionsOnWorkers = ClusterTest;

TEST_F(CopierPartitionsOnWorkers, MayMoveButNotBeTruncated) {
  Followed task(database.conninfo(), db);
  task.expect_same_after("SELECT create_distributed_table('t', 'id', shard_count => 2)");
  task.expect_same_after("CREATE TABLE rest PARTITION OF t DEFAULT; INSERT INTO t VALUES (60)");
  task.expect_same_after("TRUNCATE t; INSERT INTO t VALUES (5), (15), (45)");
  db.execute(sql("TRUNCATE low"));
  Followed::expect_stop(Program(task.draining()));
}

}  // namespace
}  // namespace cleave::test
