#include <gmock/gmock.h>

#include "support/cluster.h"

namespace cleave::test {
namespace {

// The one fault point of a server is not to be shared.
class AfterCommit : public ClusterTest {
 protected:
  AfterCommit() : ClusterTest({.workers = 1, .own_servers = ServerOptions{}}) {}
};

TEST_F(AfterCommit, AStepThatFailsGivesAWarningAndTheCommitStands) {
  db.execute(sql(R"(
      CREATE FUNCTION probe_fail_at_fault_point() RETURNS void LANGUAGE c AS 'bridge_probe';
      CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2))"));
  std::string warnings;
  db.on_notice([&](std::string_view message) { warnings += message; });
  db.execute(sql(R"(
      BEGIN;
      SELECT probe_fail_at_fault_point(), cleave_internal.stop_at('swap_decided');
      SELECT create_distributed_table('t', 'id', shard_count => 2);
      COMMIT)"));
  EXPECT_THAT(warnings, testing::HasSubstr("the step has failed"));

  // The worker is told by the maintenance instead.
  wait_until("the worker has committed", [&] {
    return database.log().find("committed transaction cleave_") != std::string::npos;
  });
  db.execute(sql("INSERT INTO t VALUES (3)"));
  EXPECT_EQ(text_of(db, sql("SELECT sum(id) FROM t")), "6");
}

}  // namespace
}  // namespace cleave::test
