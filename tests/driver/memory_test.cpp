#include "extension/reshard/job_control.h"
#include "support/cluster.h"
#include "support/job_memory.h"

namespace cleave::test {
namespace {

constexpr double kLimitMb = 256;

// The parameter is the number of workers. With any, the job takes rows from each to the others.
class Memory : public ClusterTest, public testing::WithParamInterface<int> {
 protected:
  // Stored as given, so that a row is as large in the WAL and in a batch as it seems.
  Memory() : ClusterTest({.workers = GetParam()}) {
    db.execute(
        sql("CREATE TABLE t (id int PRIMARY KEY, body text);"
            " ALTER TABLE t ALTER body SET STORAGE EXTERNAL"));
    for (int id = 1; id <= GetParam(); ++id) workers.push_back(cluster.node(id).address());
    if (workers.empty()) return;
    db.execute(sql("SELECT create_distributed_table('t', 'id', shard_count => {})", GetParam()));
  }

  static Sql body_of(int bytes) { return sql("repeat(md5(id::text), {})", bytes / 32); }

  static Sql insert(int first, int last, int bytes) {
    return sql("INSERT INTO t SELECT id, {} FROM generate_series({}, {}) id", body_of(bytes), first,
               last);
  }

  std::int64_t intact_rows(int bytes) {
    return db.value<std::int64_t>(sql("SELECT count(*) FROM t WHERE body = {}", body_of(bytes)));
  }

  void expect_bounded_job_around(const Sql& transaction, double driver_limit = kLimitMb) {
    JobMemory memory(database.address(), workers);
    const JobId job = run_until_ready(
        db, workers.empty() ? distribute("t", "id", 4) : change_shard_count("t", 2 * GetParam()));
    db.execute(transaction);
    db.execute(sql("SELECT cleave.cutover({})", job));
    ASSERT_EQ(db.value<std::string>(sql("SELECT cleave.wait({})", job)), "done");
    const MemoryPeaks peaks = memory.stop();
    EXPECT_LT(peaks.driver, driver_limit);
    EXPECT_LT(peaks.decoder, kLimitMb);
    EXPECT_LT(peaks.backend, kLimitMb);
  }

  std::vector<pq::Address> workers;
};

TEST_P(Memory, StaysBoundedForATransactionLargerThanTheLimit) {
  constexpr int kRows = 170'000;
  constexpr int kBytes = 1888;
  // However many nodes the driver follows, their batches together are as large as one.
  expect_bounded_job_around(insert(1, kRows, kBytes), kLimitMb / 2);
  EXPECT_EQ(intact_rows(kBytes), kRows);
}

class MemoryWithWideRows : public Memory {};

TEST_P(MemoryWithWideRows, StaysBoundedWhileRowsOfTenMegabytesAreCopiedAndApplied) {
  constexpr int kRows = 27;
  constexpr int kBytes = 10 << 20;
  db.execute(insert(1, kRows, kBytes));
  expect_bounded_job_around(insert(kRows + 1, 2 * kRows, kBytes));
  EXPECT_EQ(intact_rows(kBytes), 2 * kRows);
}

INSTANTIATE_TEST_SUITE_P(Workers, Memory, testing::Values(0, 8));
INSTANTIATE_TEST_SUITE_P(Workers, MemoryWithWideRows, testing::Values(0, 2));

}  // namespace
}  // namespace cleave::test
