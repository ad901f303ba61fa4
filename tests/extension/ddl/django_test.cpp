#include <algorithm>

#include "support/cluster.h"
#include "support/process.h"
#include "support/results.h"

namespace cleave::test {

using Django = ClusterTest;

TEST_F(Django, MigratesAndQueriesBeforeDuringAndAfterReshapes) {
  const Database plain;
  Command earlier;
  const auto run = [&](const Command& steps) {
    const auto start = [&](const std::string& conninfo) {
      Command command{"/usr/bin/python3", "tests/extension/ddl/shop.py", conninfo};
      command.insert(command.end(), earlier.begin(), earlier.end());
      command.insert(command.end(), steps.begin(), steps.end());
      return output_of(command);
    };
    EXPECT_EQ(start(database.conninfo()), start(plain.conninfo()));
    earlier.insert(earlier.end(), std::ranges::count(steps, "migrate"), "had");
  };
  const auto reshape = [&](const Sql& call) {
    const auto job = db.value<JobId>(call);
    db.execute(sql("SELECT cleave.wait({})", job));
    run({"work"});
    db.execute(sql("SELECT cleave.cutover({})", job));
    ASSERT_EQ(text_of(db, sql("SELECT cleave.wait({})", job)), "done");
  };
  const Sql shard = sql("(SELECT min(shard_id) FROM cleave_internal.shard WHERE node_id = 1)");

  run({"migrate", "work"});
  reshape(
      sql("SELECT create_distributed_table('shop_order', 'id', shard_count => 2,"
          " wait => false, cutover => 'manual')"));
  run({"migrate", "work", "migrate"});
  reshape(sql("SELECT cleave.split_shard({}, 2, ARRAY[1, 2], false, 'manual')", shard));
  run({"migrate", "work"});
  reshape(sql("SELECT cleave.move_shard({}, 2, false, 'manual')", shard));
  run({"migrate", "work"});
}

}  // namespace cleave::test
