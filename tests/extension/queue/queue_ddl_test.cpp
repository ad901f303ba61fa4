// Whatever comes between queueing and delivery, a queued row ends as one of a plain table does.

#include <gmock/gmock.h>

#include "extension/reshard/job_control.h"
#include "support/cluster.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

struct Interlude {
  const char* column;
  const char* value;
  const char* statements;
};

// Each runs in a schema with a plain table, and in one with a distributed table.
constexpr const char* kTypes = R"(
    CREATE TYPE pair AS (x int, y int); CREATE TYPE mood AS ENUM ('up', 'down'); CREATE DOMAIN size AS int;
    CREATE TYPE nest AS (moods mood[], size size); CREATE TABLE parent (id int PRIMARY KEY);
    CREATE FUNCTION twice(int) RETURNS int LANGUAGE sql IMMUTABLE RETURN 2 * $1;
    CREATE TEXT SEARCH CONFIGURATION words (COPY = english);
    CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END')";

constexpr const char* kSwapLabels =
    "ALTER TYPE mood RENAME VALUE 'up' TO 'was'; ALTER TYPE mood RENAME VALUE 'down' TO 'up'";

constexpr std::array kChangesOfValues{
    Interlude{"int", "5", "ALTER TABLE q ALTER v TYPE bigint USING v * 100 + id"},
    Interlude{"int", "5", "ALTER TABLE q ALTER v TYPE int USING -v"},
    Interlude{"timestamp", "'2024-01-01 12:00'",
              "SET LOCAL timezone = 'Asia/Tokyo'; ALTER TABLE q ALTER v TYPE timestamptz"},
    Interlude{"pair", "ROW(1, 2)",
              "ALTER TYPE pair DROP ATTRIBUTE x; ALTER TYPE pair ADD ATTRIBUTE z int"},
    Interlude{"pair", "ROW(1, 2)",
              "ALTER TYPE pair RENAME TO couple; CREATE TYPE pair AS (x text)"},
    Interlude{"parent", "ROW(1)",
              "ALTER TABLE parent RENAME TO former; CREATE TABLE parent (x text)"},
    Interlude{"mood", "'up'", kSwapLabels},
    Interlude{"nest[]", "ARRAY[ROW('{up,down}', 1)::nest]", kSwapLabels},
    Interlude{"nest", "ROW('{up}', 1)", "DROP TYPE mood CASCADE"},
    Interlude{"pair", "ROW(1, 2)", "ALTER TABLE q DROP v; DROP TYPE pair"},
};

constexpr std::array kOtherChanges{
    Interlude{"int", "5", "ALTER TABLE q ADD w int DEFAULT 1; ALTER TABLE q ALTER w SET DEFAULT 2"},
    Interlude{"int", "5", "ALTER TABLE q ADD CHECK (v < 0) NOT VALID"},
    Interlude{"int", "5", "ALTER TABLE q ADD CHECK (v < 0)"},
    Interlude{"int", "NULL", "ALTER TABLE q ALTER v SET NOT NULL"},
    Interlude{"int", "5", "INSERT INTO q VALUES (1, 6); CREATE UNIQUE INDEX ON q (id)"},
    Interlude{"int", "5", "ALTER TABLE q ADD FOREIGN KEY (v) REFERENCES parent"},
    Interlude{"int", "5",
              "CREATE TRIGGER skip BEFORE INSERT ON q FOR EACH ROW EXECUTE FUNCTION skip()"},
    Interlude{"int", "5", "CREATE RULE skip AS ON INSERT TO q DO INSTEAD NOTHING"},
    Interlude{"size", "5", "ALTER DOMAIN size ADD CHECK (VALUE < 0) NOT VALID"},
    Interlude{"size", "5", "ALTER DOMAIN size ADD CHECK (VALUE < 0)"},
    Interlude{"int, w int GENERATED ALWAYS AS (twice(v)) STORED", "5",
              "CREATE OR REPLACE FUNCTION twice(int) RETURNS int LANGUAGE sql IMMUTABLE RETURN 0"},
    Interlude{"text, w tsvector GENERATED ALWAYS AS (to_tsvector('words', v)) STORED", "'cats'",
              "ALTER TEXT SEARCH CONFIGURATION words ALTER MAPPING FOR asciiword WITH simple"},
    Interlude{"int", "5", "TRUNCATE q; INSERT INTO q VALUES (9, 9)"},
    Interlude{"int", "5", "DROP TABLE q; CREATE TABLE q (id int)"},
};

class QueueAndDdl : public ClusterTest {
 protected:
  QueueAndDdl() : ClusterTest({.workers = 1}) { db.execute(sql("SET cleave.async_insert = on")); }

  void distribute_now(const char* table) {
    db.execute(sql("BEGIN; SELECT create_distributed_table({}, 'id', shard_count => 1); COMMIT",
                   Text{table}));
  }

  // The schema becomes the session's.
  void create_table(const Interlude& interlude, bool distributed) {
    const Identifier schema{fmt::format("s{}", ++schemas_)};
    db.execute(
        sql("CREATE SCHEMA {}; SET search_path = {}, public; {}; CREATE TABLE q (id int, v {})",
            schema, schema, Sql::verbatim(kTypes), Sql::verbatim(interlude.column)));
    if (distributed) distribute_now("q");
  }

  std::string contents() {
    db.execute(sql("SELECT cleave.flush()"));
    return text_of(db, sql("SELECT q::text FROM q ORDER BY 1"));
  }

  std::string queued() {
    return text_of(db, sql("SELECT coalesce(sum(rows), 0), coalesce(sum(broken_batches), 0)"
                           " FROM cleave.distribution_queue"));
  }

  void break_batch(const Sql& insert) {
    db.execute(insert);
    wait_until(db, sql("SELECT true FROM cleave.broken_batches"));
  }

  std::string outcome_in_one_transaction(const Interlude& interlude, bool distributed) {
    create_table(interlude, distributed);
    db.execute(sql("BEGIN; INSERT INTO q VALUES (1, {})", Sql::verbatim(interlude.value)));
    EXPECT_EQ(queued(), distributed ? "1|0" : "0|0");
    std::string state;
    try {
      db.execute(sql("SAVEPOINT s; {}", Sql::verbatim(interlude.statements)));
    } catch (const Error& error) {
      state = error.state().text();
      db.execute(sql("ROLLBACK TO s"));
    }
    db.execute(sql("COMMIT"));
    return state + " " + contents();
  }

  // The other transaction is still open when the statement begins.
  void after_other_transaction(const Sql& insert, const Sql& statement) {
    pq::Connection other = cluster.connect();
    pq::Connection observer = cluster.connect();
    other.execute(sql("SET cleave.async_insert = on; BEGIN; {}", insert));
    db.send(statement);
    wait_until_blocked(observer, db.backend());
    other.execute(sql("COMMIT"));
    db.finish();
  }

 private:
  int schemas_ = 0;
};

TEST_F(QueueAndDdl, ChangesOfValuesReachTheTransactionsOwnRows) {
  for (const Interlude& interlude : kChangesOfValues) {
    SCOPED_TRACE(interlude.statements);
    const std::string plain = outcome_in_one_transaction(interlude, false);
    EXPECT_EQ(outcome_in_one_transaction(interlude, true), plain);
  }
}

TEST_F(QueueAndDdl, NewDefaultsConstraintsAndTriggersFindTheRowsInTheTable) {
  for (const Interlude& interlude : kOtherChanges) {
    SCOPED_TRACE(interlude.statements);
    const std::string plain = outcome_in_one_transaction(interlude, false);
    EXPECT_EQ(outcome_in_one_transaction(interlude, true), plain);
  }
}

TEST_F(QueueAndDdl, ChangesOfValuesReachBrokenBatches) {
  for (const Interlude& interlude : kChangesOfValues) {
    SCOPED_TRACE(interlude.statements);
    const Sql insert =
        sql("INSERT INTO q VALUES (1, {}), (2, NULL)", Sql::verbatim(interlude.value));
    create_table(interlude, false);
    db.execute(sql("{}; {}", insert, Sql::verbatim(interlude.statements)));
    const std::string plain = contents();

    create_table(interlude, true);
    db.execute(sql("ALTER TABLE q ADD PRIMARY KEY (id); INSERT INTO q VALUES (1) RETURNING 1"));
    db.execute(sql("{}; {}", insert, Sql::verbatim(interlude.statements)));
    EXPECT_EQ(queued(), "0|1");
    db.execute(
        sql("DELETE FROM q; SELECT cleave.retry_batch(batch_id) FROM cleave.broken_batches"));
    EXPECT_EQ(contents(), plain);
  }
}

TEST_F(QueueAndDdl, ABrokenBatchThatCannotBeConvertedStaysReadableUntilItsTableIsEmptied) {
  db.execute(sql("CREATE TABLE q (id int PRIMARY KEY, v text)"));
  distribute_now("q");
  break_batch(sql("INSERT INTO q VALUES (1, '1'), (1, 'one')"));
  db.execute(sql("ALTER TABLE q ALTER v TYPE int USING v::int * 2"));
  EXPECT_THAT(
      error_of(db, sql("SELECT cleave.retry_batch(batch_id) FROM cleave.broken_batches")).message(),
      HasSubstr("no longer fits"));
  EXPECT_EQ(
      text_of(db, sql("SELECT cleave.batch_rows(batch_id) ->> 'v' FROM cleave.broken_batches")),
      "1\none");
  db.execute(sql("TRUNCATE q"));
  EXPECT_EQ(queued(), "0|0");
  break_batch(sql("INSERT INTO q VALUES (1), (1)"));
  db.execute(sql("DROP TABLE q"));
  EXPECT_EQ(text_of(db, sql("SELECT cleave.flush(), count(*) FROM cleave_internal.batch")), "|0");
}

TEST_F(QueueAndDdl, DdlWaitsForOtherTransactionsRowsWhileNewOnesGoTheDirectWay) {
  db.execute(sql("CREATE TYPE mood AS ENUM ('up', 'down'); CREATE TABLE q (id int, v mood)"));
  distribute_now("q");
  pq::Connection early = cluster.connect();
  pq::Connection late = cluster.connect();
  early.execute(sql("SET cleave.async_insert = on; BEGIN; INSERT INTO q VALUES (1, 'up')"));
  db.send(Sql::verbatim(kSwapLabels));
  wait_until_blocked(late, db.backend());
  EXPECT_EQ(
      text_of(late, sql("SET cleave.async_insert = on; INSERT INTO q VALUES (2, 'up'); TABLE q")),
      "2|up");
  early.execute(sql("COMMIT"));
  db.finish();
  EXPECT_EQ(contents(), "(1,was)\n(2,was)");

  after_other_transaction(sql("INSERT INTO q VALUES (3, 'up')"),
                          sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1;"
                              " ALTER TABLE q ALTER v TYPE text USING v || '!'; COMMIT"));
  EXPECT_EQ(contents(), "(1,was!)\n(2,was!)\n(3,up!)");
  EXPECT_EQ(error_of([&] {
              after_other_transaction(sql("INSERT INTO q VALUES (3)"),
                                      sql("CREATE UNIQUE INDEX CONCURRENTLY ON q (id)"));
            })
                .state()
                .text(),
            "23505");
  EXPECT_EQ(queued(), "0|0");
}

TEST_F(QueueAndDdl, TwoStatementsWaitForEachOtherOnlyAsOnAPlainTable) {
  db.execute(sql("CREATE TABLE q (id int, v int)"));
  distribute_now("q");
  pq::Connection second = cluster.connect();
  pq::Connection inserter = cluster.connect();
  inserter.execute(sql("SET cleave.async_insert = on; BEGIN; INSERT INTO q VALUES (1, 1)"));
  db.send(sql("BEGIN; LOCK q"));
  wait_until_blocked(second, db.backend());
  inserter.execute(sql("COMMIT"));
  db.finish();
  second.send(sql("ALTER TABLE q ALTER v TYPE int USING v * 10"));
  wait_until_blocked(inserter, second.backend());
  db.execute(sql("ALTER TABLE q ALTER v TYPE int USING v + 1; COMMIT"));
  second.finish();
  EXPECT_EQ(contents(), "(1,20)");
}

TEST_F(QueueAndDdl, RowsGoWithTheirPartition) {
  db.execute(sql(R"(CREATE TABLE q (id int, day int) PARTITION BY LIST (day);
                    CREATE TABLE q1 PARTITION OF q FOR VALUES IN (1); CREATE TABLE q2 PARTITION OF q FOR VALUES IN (2);
                    CREATE TABLE q3 PARTITION OF q FOR VALUES IN (3); CREATE TABLE q4 PARTITION OF q FOR VALUES IN (4))"));
  distribute_now("q");
  const Sql insert = sql("INSERT INTO q VALUES (1, 1), (1, 2)");
  after_other_transaction(sql("INSERT INTO q VALUES (1, 4)"),
                          sql("ALTER TABLE q DETACH PARTITION q4 CONCURRENTLY"));
  db.execute(sql("INSERT INTO q VALUES (1, 3); ALTER TABLE q DETACH PARTITION q3"));
  db.execute(sql("{}; TRUNCATE q1; {}; DROP TABLE q2", insert, insert));
  db.execute(
      sql("INSERT INTO q1 VALUES (2, 1); ALTER TABLE q ADD w int DEFAULT 1;"
          " ALTER TABLE q ALTER w DROP DEFAULT"));
  EXPECT_EQ(contents(), "(1,1,1)\n(2,1,1)");
  EXPECT_EQ(text_of(db, sql("TABLE q3 UNION ALL TABLE q4 ORDER BY day")), "1|3\n1|4");
}

TEST_F(QueueAndDdl, AForeignKeyFindsTheRowsThatItReferences) {
  db.execute(sql("CREATE TABLE q (id int PRIMARY KEY); CREATE TABLE child AS SELECT 1 AS id"));
  distribute_now("q");
  db.execute(sql("INSERT INTO q VALUES (1); ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES q"));
  EXPECT_EQ(contents(), "(1)");
}

TEST_F(QueueAndDdl, RowsOutlastTheirRoleAndItsRights) {
  db.execute(sql("CREATE TABLE q (id int PRIMARY KEY)"));
  distribute_now("q");
  for (int id = 1; const Sql& change : {sql("REVOKE ALL ON q FROM queuer"),
                                        sql("ALTER ROLE queuer RENAME TO renamed_queuer"),
                                        sql("DROP OWNED BY queuer; DROP ROLE queuer")}) {
    if (id != 2) db.execute(sql("CREATE ROLE queuer"));
    db.execute(sql("GRANT INSERT ON q TO queuer"));
    db.execute(sql("SET ROLE queuer; INSERT INTO q VALUES ({}); RESET ROLE; {}", id++, change));
    db.execute(sql("SELECT cleave.flush()"));
  }
  EXPECT_EQ(contents(), "(1)\n(2)\n(3)");

  break_batch(sql("SET ROLE renamed_queuer; INSERT INTO q VALUES (1); RESET ROLE"));
  const auto batch = db.value<std::int64_t>(sql("SELECT batch_id FROM cleave.broken_batches"));
  db.execute(sql("REVOKE ALL ON q FROM renamed_queuer"));
  EXPECT_EQ(
      error_of(db, sql("SET ROLE renamed_queuer; SELECT cleave.retry_batch({})", batch)).state(),
      sqlstate::kInsufficientPrivilege);
}

TEST_F(QueueAndDdl, ACheckThatDependsOnTheSessionIsNotLeftToASender) {
  db.execute(sql(R"(CREATE DOMAIN morning AS timestamptz CHECK (extract(hour FROM VALUE) < 12);
                    CREATE TABLE q (id int, at timestamptz CHECK (extract(hour FROM at) < 12));
                    CREATE TABLE nested (id int, at morning[]); CREATE TABLE steady (id int CHECK (id > 0)))"));
  for (const char* table : {"q", "nested", "steady"}) distribute_now(table);
  db.execute(sql(R"(BEGIN; INSERT INTO q VALUES (1, '2024-01-01 03:00');
                    INSERT INTO nested VALUES (1, '{"2024-01-01 03:00"}'); INSERT INTO steady VALUES (1))"));
  EXPECT_EQ(text_of(db, sql("SELECT table_name FROM cleave.distribution_queue")), "steady");
}

}  // namespace
}  // namespace cleave::test
