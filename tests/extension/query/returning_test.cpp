#include <fstream>

#include "support/cluster.h"

namespace cleave::test {
namespace {

// The most that the process has ever mapped, in MB.
std::int64_t peak_of(int pid) {
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  std::int64_t kilobytes = 0;
  for (std::string word; status >> word && word != "VmPeak:";) continue;
  status >> kilobytes;
  return kilobytes >> 10;
}

class Returning : public ClusterTest {
 protected:
  Returning() : ClusterTest({.workers = 1}) {
    db.execute(
        sql("CREATE TABLE t (tenant int, line int, body text);"
            " SELECT create_distributed_table('t', 'tenant', shard_count => 2)"));
  }
};

TEST_F(Returning, IsNotHeldWholeOnEitherNode) {
  // 60 MB that are stored compressed.
  db.execute(sql("INSERT INTO t SELECT 1, g, repeat('x', 100000) FROM generate_series(1, 600) g"));
  const int here = db.value<int>(sql("SELECT pg_backend_pid()"));
  const int there =
      worker(1).value<int>(sql("SELECT pid FROM pg_stat_activity WHERE application_name = {}",
                               Text{fmt::format("cleave {}", here)}));
  const std::array before{peak_of(here), peak_of(there)};
  ASSERT_GT(before[1], 0);
  EXPECT_EQ(db.query(sql("UPDATE t SET line = -line WHERE tenant = 1 RETURNING *")).size(), 600);
  db.execute(sql("COPY (DELETE FROM t WHERE line < 0 RETURNING *) TO '/dev/null'"));
  EXPECT_LT(peak_of(here) - before[0], 20);
  EXPECT_LT(peak_of(there) - before[1], 20);
  EXPECT_EQ(db.value<int>(sql("SELECT count(*) FROM t")), 0);
}

TEST_F(Returning, GivesEachRowOnceWhenItSpillsToDisk) {
  db.execute(
      sql("INSERT INTO t SELECT g % 3, g, repeat('x', 1000) FROM generate_series(1, 15000) g"));
  db.execute(
      sql("CREATE FUNCTION take() RETURNS SETOF t LANGUAGE plpgsql AS"
          " 'BEGIN RETURN QUERY DELETE FROM t RETURNING *; END'"));
  EXPECT_EQ(text_of(db.query(
                sql("SELECT count(*), count(DISTINCT line), sum(length(body)) FROM take()"))),
            "15000|15000|15000000");
}

}  // namespace
}  // namespace cleave::test
