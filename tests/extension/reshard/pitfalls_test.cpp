// Unusual but legal ways to call a reshape.

#include <gmock/gmock.h>

#include <thread>

#include "extension/reshard/job_control.h"
#include "support/database.h"

namespace cleave::test {
namespace {

class Pitfalls : public DatabaseTest {
 protected:
  Pitfalls() {
    db.execute(sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)"));
  }
};

TEST_F(Pitfalls, ADoBlockThatFailsUndoesItsDistribution) {
  error_of(db,
           sql("DO 'BEGIN PERFORM create_distributed_table(''t'', ''id''); RAISE ''no''; END'"));
  EXPECT_EQ(layout_of(db, "t"), "");
}

TEST_F(Pitfalls, TheReshapingStatementNeverFindsTheTableEmpty) {
  db.execute(
      sql("CREATE FUNCTION count_t() RETURNS bigint LANGUAGE plpgsql STABLE "
          "AS 'BEGIN RETURN (SELECT count(*) FROM t); END'"));
  EXPECT_EQ(
      error_of(db, sql("BEGIN; SELECT create_distributed_table('t', 'id'), count_t()")).state(),
      sqlstate::kSerializationFailure);
}

TEST_F(Pitfalls, ASerializableCopyFromBeforeTheCutoverIsRefused) {
  pq::Connection old = database.connect();
  old.execute(sql("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT"));
  run(db, distribute("t", "id", 2));
  EXPECT_EQ(error_of(old, sql("COPY t FROM PROGRAM 'echo 3'")).state(),
            sqlstate::kSerializationFailure);
}

TEST_F(Pitfalls, MoreShardsThanAQueryCouldLockAreRefused) {
  for (int index = 0; index < 4; ++index) db.execute(sql("CREATE INDEX ON t (id)"));
  EXPECT_THAT(error_of(db, distribute("t", "id", 4096).call()).hint(),
              testing::HasSubstr("max_locks_per_transaction"));
}

TEST_F(Pitfalls, AnAnonymousRowHasNoFingerprint) {
  EXPECT_EQ(error_of(db, sql("SELECT cleave_internal.fingerprint(ROW('a'), false)")).state(),
            sqlstate::kWrongObjectType);
}

TEST_F(Pitfalls, ATablespaceIsInUseExactlyWhileTheTableIsInIt) {
  db.execute(sql("SET allow_in_place_tablespaces = on"));
  db.execute(sql("CREATE TABLESPACE aside LOCATION ''"));
  db.execute(sql("ALTER TABLE t SET TABLESPACE aside"));
  run(db, distribute("t", "id", 1));
  EXPECT_EQ(error_of(db, sql("DROP TABLESPACE aside")).state(), sqlstate::kDependentObjects);
  run(db, undistribute("t"));
  db.execute(sql("ALTER TABLE t SET TABLESPACE pg_default"));
  EXPECT_NO_THROW(db.execute(sql("DROP TABLESPACE aside")));
}

TEST_F(Pitfalls, TransactionsThatAlwaysOverlapDoNotStarveTheCutover) {
  std::vector<std::jthread> readers;
  for (const double seconds : {0.11, 0.13, 0.17}) {
    readers.emplace_back([this, seconds](const std::stop_token& stop) {
      pq::Connection reader = database.connect();
      while (!stop.stop_requested())
        reader.execute(sql("SELECT pg_sleep({}) FROM t LIMIT 1", seconds));
    });
  }
  db.execute(sql("SET cleave.cutover_lock_timeout = 5"));
  run(db, distribute("t", "id", 2));
  EXPECT_EQ(layout_of(db, "t"), "2/0 2/1");
}

}  // namespace
}  // namespace cleave::test
