// Work that must not grow with the shards or the rows, held by counters instead of a clock.

#include <libpq-fe.h>

#include "driver/cable.h"
#include "extension/reshard/job_control.h"
#include "support/cluster.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

constexpr int kRows = 20'000;

Sql insert_rows(int first) {
  return sql("INSERT INTO t SELECT id, 0 FROM generate_series({}, {}) id", first,
             first + kRows - 1);
}

class GrowthWithShards : public DatabaseTest, public testing::WithParamInterface<int> {
 protected:
  GrowthWithShards() {
    db.execute(sql("CREATE TABLE t (id int PRIMARY KEY, n int) WITH (autovacuum_enabled = off)"));
    db.execute(insert_rows(0));
  }
};

TEST_P(GrowthWithShards, TheSourceIsReadOnce) {
  const JobId job = run_until_ready(db, distribute("t", "id", GetParam()));
  // A backend has reported its counters by the time that it is gone.
  db.execute(sql("SELECT cleave.pause({})", job));
  wait_until(db,
             sql("SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = current_database()"
                 " AND backend_type = 'client backend' AND application_name LIKE 'cleave job %'"));
  EXPECT_EQ(db.value<int>(sql("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables"
                              " WHERE relid = 't'::regclass")),
            kRows);
  db.execute(sql("SELECT cleave.cancel({})", job));
}

TEST_P(GrowthWithShards, OneSlotDecodesTheWalOnce) {
  const JobId job = run_until_ready(db, distribute("t", "id", GetParam()));
  const Sql slots = sql("pg_replication_slots WHERE database = current_database()");
  const auto decoded_bytes = [&](const char* plugin) {
    return db.value<double>(
        sql("SELECT sum(total_bytes) FROM pg_stat_replication_slots"
            " JOIN (SELECT * FROM {}) s USING (slot_name) WHERE plugin = {}",
            slots, Text{plugin}));
  };
  EXPECT_EQ(db.value<int>(sql("SELECT count(*) FROM {}", slots)), 1);
  const double before = decoded_bytes("cleave");
  db.execute(sql("SELECT pg_create_logical_replication_slot('once', 'test_decoding', true)"));
  db.execute(insert_rows(kRows));
  db.execute(sql("SELECT count(*) FROM pg_logical_slot_get_changes('once', NULL, NULL)"));
  const double once = decoded_bytes("test_decoding");
  db.execute(sql("SELECT pg_drop_replication_slot('once')"));
  const auto written = db.value<Lsn>(sql("SELECT pg_current_wal_lsn()"));
  wait_until(db, sql("SELECT bool_and(confirmed_flush_lsn >= {}) FROM {}", written, slots));
  EXPECT_NEAR((decoded_bytes("cleave") - before) / once, 1, 0.1);
  cut_over(db, job);
  EXPECT_EQ(db.value<int>(sql("SELECT count(*) FROM t")), 2 * kRows);
}

INSTANTIATE_TEST_SUITE_P(FewAndMany, GrowthWithShards, testing::Values(2, 128));

class RoundTrips : public ClusterTest {
 protected:
  RoundTrips() : ClusterTest({.workers = 1}) {
    db.execute(sql("CREATE TABLE t (id int PRIMARY KEY, n int)"));
    db.execute(insert_rows(0));
    run(db, distribute("t", "id", 8));
    db.execute(sql("SELECT cleave.update_node(1, '127.0.0.1', {})", cable.port()));
  }

  Cable cable{cluster.node(1).server().port()};
};

TEST_F(RoundTrips, APreparedStatementOnOneRowTakesOne) {
  constexpr int kCalls = 200;
  for (const Sql& statement : {sql("SELECT id FROM t WHERE id = $1"),
                               sql("UPDATE t SET n = n + 1 WHERE id = $1 RETURNING id"),

                               sql("DELETE FROM t WHERE id = $1 RETURNING id"),
                               sql("INSERT INTO t VALUES ($1, 0) RETURNING id")}) {
    db.execute(sql("DEALLOCATE ALL; PREPARE call (int) AS {}", statement));
    const auto call_from = [&](int first) {
      for (int id = first; id < first + kCalls; ++id) {
        const std::string text = std::to_string(id);
        const char* value = text.c_str();
        const std::unique_ptr<PGresult, decltype(&PQclear)> result(
            PQexecPrepared(db.native(), "call", 1, &value, nullptr, nullptr, 0), PQclear);
        ASSERT_EQ(PQntuples(result.get()), 1) << PQerrorMessage(db.native());
        ASSERT_EQ(PQgetvalue(result.get(), 0, 0), text);
      }
    };
    // The first calls connect, and prepare the statement for each shard.
    call_from(0);
    const std::int64_t before = cable.round_trips();
    call_from(kCalls);
    // The coordinator's maintenance uses the cable too, now and then.
    EXPECT_NEAR(static_cast<double>(cable.round_trips() - before) / kCalls, 1, 0.25)
        << statement.text();
  }
}

TEST_F(RoundTrips, ACopyTakesFarFewerThanItHasRows) {
  const std::string file = new_folder() / "rows";
  db.execute(sql("COPY (SELECT id + {}, n FROM t) TO {}", kRows, Text{file}));
  const std::int64_t before = cable.round_trips();
  db.execute(sql("COPY t FROM {}", Text{file}));
  EXPECT_LT(cable.round_trips() - before, kRows / 100);
  EXPECT_EQ(worker(1).value<int>(sql("SELECT count(*) FROM t")), 2 * kRows);
}

}  // namespace
}  // namespace cleave::test
