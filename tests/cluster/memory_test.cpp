#include "support/database.h"
#include "support/job_memory.h"

namespace cleave::test {
namespace {

constexpr double kLimitMb = 256;

class Memory : public DatabaseTest {
 protected:
  // Stored as given, so that a row is as large in the WAL and in a batch as it seems.
  Memory() {
    db.execute(
        sql("CREATE TABLE t (id int PRIMARY KEY, body text);"
            " ALTER TABLE t ALTER body SET STORAGE EXTERNAL"));
  }

  static Sql body_of(int bytes) { return sql("repeat(md5(id::text), {})", bytes / 32); }

  static Sql insert(int first, int last, int bytes) {
    return sql("INSERT INTO t SELECT id, {} FROM generate_series({}, {}) id", body_of(bytes), first,
               last);
  }

  std::int64_t intact_rows(int bytes) {
    return db.value<std::int64_t>(sql("SELECT count(*) FROM t WHERE body = {}", body_of(bytes)));
  }

  void expect_bounded_job_around(const Sql& transaction) {
    JobMemory memory(database.address());
    const auto job = db.value<JobId>(
        sql("SELECT create_distributed_table_concurrently('t', 'id', shard_count => 4,"
            " cutover => 'manual')"));
    db.execute(transaction);
    db.execute(sql("SELECT cleave.cutover({})", job));
    ASSERT_EQ(db.value<std::string>(sql("SELECT cleave.wait({})", job)), "done");
    const MemoryPeaks peaks = memory.stop();
    EXPECT_LT(peaks.driver, kLimitMb);
    EXPECT_LT(peaks.decoder, kLimitMb);
    EXPECT_LT(peaks.backend, kLimitMb);
  }
};

TEST_F(Memory, StaysBoundedForATransactionLargerThanTheLimit) {
  constexpr int kRows = 170'000;
  constexpr int kBytes = 1888;
  expect_bounded_job_around(insert(1, kRows, kBytes));
  EXPECT_EQ(intact_rows(kBytes), kRows);
}

TEST_F(Memory, StaysBoundedWhileRowsOfTenMegabytesAreCopiedAndApplied) {
  constexpr int kRows = 27;
  constexpr int kBytes = 10 << 20;
  db.execute(insert(1, kRows, kBytes));
  expect_bounded_job_around(insert(kRows + 1, 2 * kRows, kBytes));
  EXPECT_EQ(intact_rows(kBytes), 2 * kRows);
}

}  // namespace
}  // namespace cleave::test
