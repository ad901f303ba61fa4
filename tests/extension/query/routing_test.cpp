// Statements run on distributed tables in schema public, and on plain twins in schema plain.

#include <gmock/gmock.h>
#include <libpq-fe.h>

#include "support/cluster.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

constexpr const char* kTables = R"(
  CREATE TABLE accounts (
    gone int, id bigint PRIMARY KEY, name varchar(8), rank int CHECK (rank >= 0), balance numeric(12, 2),
    ratio float8, active bool, mood public.mood, kind int, code text COLLATE "C", serial serial);
  ALTER TABLE accounts DROP gone;
  CREATE TABLE entries (account bigint, line int, amount smallint, tags int[], UNIQUE (account, line));
  CREATE TABLE kinds (kind int PRIMARY KEY, label text);
  CREATE TABLE moods (mood public.mood PRIMARY KEY, n int);
  CREATE TABLE words (word varchar(9) PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY);
  INSERT INTO accounts SELECT i, 'n' || i % 7, nullif(i % 5, 4), i * 1.37, i / 4.0, i % 3 = 0,
    (enum_range(NULL::public.mood))[i % 3 + 1], i % 4, chr(65 + i % 2 * 32 + i % 9)
    FROM generate_series(1, 600) i;
  INSERT INTO entries SELECT nullif(i % 450, 0), i, i % 11, ARRAY[i] FROM generate_series(1, 2000) i;
  INSERT INTO kinds VALUES (1, 'one'), (2, 'two');
  INSERT INTO moods VALUES ('sad', 1), ('ok', 2);
  INSERT INTO words VALUES ('a'), ('b'), ('c'))";

// The path, as EXPLAIN shows it.
constexpr const char* kOne = "Shards: 1 of 4";
constexpr const char* kAll = "Shards: 4 of 4";
constexpr const char* kSome = "(Remote Query)";
constexpr const char* kStubs = "";

struct Case {
  std::string path;
  std::string statement;
};

const Case kReads[] = {
    {kOne, "SELECT * FROM accounts WHERE id = 7"},
    {kOne, "SELECT upper(x), random() < 2 FROM accounts a (i, x) WHERE 8::int2 = i AND rank < 9"},
    {kOne, "SELECT FROM accounts WHERE id = NULL"},
    {kOne, "SELECT * FROM moods WHERE mood = 'ok'"},
    {kOne, "SELECT * FROM words WHERE word = 'b' FOR NO KEY UPDATE NOWAIT"},
    {kOne, "SELECT line FROM entries WHERE account = 3 ORDER BY -line LIMIT 2 OFFSET 1 FOR SHARE"},
    {kOne, "SELECT line, rank() OVER (ORDER BY amount) FROM entries WHERE account = 3 ORDER BY 1"},
    {kOne,
     "SELECT array_agg(line ORDER BY line DESC), stddev(amount) FROM entries WHERE account = 3"},
    {kSome, "SELECT word FROM words WHERE word IN ('a', 'c', NULL) ORDER BY 1"},
    {kSome, "SELECT count(*) FROM accounts WHERE id = ANY ('{}'::int[])"},
    {kAll,
     "SELECT count(*), count(rank), sum(rank), sum(id), sum(balance), sum(ratio), avg(rank),"
     " avg(id), avg(balance), avg(ratio), min(name), max(code), max(mood), bool_and(active),"
     " bool_or(active), count(DISTINCT id), sum(rank) FILTER (WHERE active) FROM accounts"},
    {kAll,
     "SELECT count(*), avg(amount), avg(line::float8), max(tags) FROM entries WHERE line < 0"},
    {kAll,
     "SELECT rank % 2, code, count(*), avg(balance) FROM accounts WHERE name IN ('n1', 'n2')"
     " GROUP BY 1, 2 HAVING count(*) > 3 ORDER BY 3, 2, 1 LIMIT 9"},
    {kAll, "SELECT mood, sum(count(*)) OVER (ORDER BY mood) FROM accounts GROUP BY 1 ORDER BY 1"},
    {kAll,
     "SELECT account, sum(amount), count(DISTINCT amount) FROM entries GROUP BY 1"
     " HAVING min(line) > 5 ORDER BY 2 DESC, 1 LIMIT 5 OFFSET 2"},
    {kAll,
     "SELECT account FROM entries GROUP BY 1 HAVING sum(line) > (SELECT 5000) ORDER BY 1 LIMIT 3"},
    {kAll,
     "SELECT id, name, count(line) FROM accounts LEFT JOIN entries ON account = id AND amount > 8"
     " GROUP BY id ORDER BY id"},
    {kAll,
     "SELECT account, count(*) FROM accounts LEFT JOIN entries ON account = id GROUP BY 1 ORDER BY "
     "1"},
    {kAll,
     "SELECT label, kind, sum(amount) FROM accounts a LEFT JOIN kinds USING (kind), entries e"
     " WHERE e.account = a.id GROUP BY 1, 2 ORDER BY 2"},
    {kAll, "SELECT id, line FROM accounts JOIN entries ON id = account ORDER BY line"},
    {kOne, "SELECT id, line FROM accounts LEFT JOIN entries ON id = account WHERE id = 500"},
    {kAll, "SELECT id FROM accounts ORDER BY code DESC, rank NULLS FIRST, id LIMIT 7"},
    {kAll,
     "WITH s AS (SELECT kind, count(*) FROM accounts GROUP BY 1)"
     " SELECT * FROM s JOIN (VALUES (1), (3)) v (kind) USING (kind) ORDER BY 1"},
    {kSome,
     "SELECT i, (SELECT sum(line) FROM entries WHERE account = i) FROM generate_series(0, 5) i"},
    {kSome,
     "SELECT * FROM generate_series(1, 3) i,"
     " LATERAL (SELECT max(id) FROM accounts WHERE rank = i) m ORDER BY 1"},
    {kAll, "SELECT count(*) FROM accounts UNION ALL SELECT count(*) FROM entries ORDER BY 1"},
    {kStubs,
     "SELECT * FROM (SELECT account, count(*) FROM entries GROUP BY 1) s WHERE account = 4"},
    {kStubs, "SELECT count(*) FROM accounts JOIN entries ON id = line"},
    {kStubs, "SELECT count(*) FROM kinds LEFT JOIN accounts USING (kind)"},
    {kStubs, "SELECT count(*) FROM accounts FULL JOIN entries ON id = account"},
    {kStubs, "SELECT count(DISTINCT rank), stddev(rank) FROM accounts"},
    {kStubs, "SELECT count(*) FROM accounts WHERE id = 1 OR id = 2"},
    {kStubs, "SELECT kind, count(*) FROM accounts GROUP BY ROLLUP (1) ORDER BY 1"},
    {kStubs, "SELECT max(name COLLATE \"C\") FROM accounts"},
    {kStubs, "SELECT a FROM accounts a WHERE id = 7"},
};

const Case kWrites[] = {
    {kOne, "UPDATE accounts SET balance = balance / 3, name = 'x', mood = 'ok' WHERE id = 7"},
    {kOne, "UPDATE accounts SET rank = rank + 1 WHERE id = 6 RETURNING rank * 2, *"},
    {kOne, "UPDATE accounts SET name = name || 'too long' WHERE id = 7"},
    {kOne, "UPDATE accounts SET rank = -1 WHERE id = 7"},
    {kOne, "UPDATE accounts SET rank = 0 WHERE id = 11 RETURNING 1 / rank"},
    {kOne, "UPDATE accounts SET code = current_setting('DateStyle') WHERE id = 12"},
    {kOne, "DELETE FROM entries WHERE account = 5 AND line > 500"},
    {kOne, "DELETE FROM moods WHERE mood = 'sad' RETURNING *"},
    {kSome,
     "INSERT INTO accounts (id, name) VALUES (1000 + currval('accounts_serial_seq') * 0, 'new')"
     " ON CONFLICT DO NOTHING RETURNING serial"},
    {kOne, "INSERT INTO accounts (id) VALUES (7)"},
    {kOne, "INSERT INTO words VALUES ('d') ON CONFLICT DO NOTHING RETURNING n"},
    {kOne, "INSERT INTO entries VALUES (NULL, 1, 1)"},
    {kOne,
     "INSERT INTO entries AS e VALUES (3, 3, 2) ON CONFLICT (line, account)"
     " DO UPDATE SET amount = e.amount + excluded.amount WHERE e.amount < 8 RETURNING amount"},
    {kAll, "UPDATE accounts SET ratio = ratio * 2, active = NOT active WHERE rank = 2"},
    {kAll, "UPDATE accounts SET rank = abs(1 / (id - 300))"},
    {kAll, "DELETE FROM entries WHERE line = 77 RETURNING *"},
    {kSome, "UPDATE accounts SET kind = 3 WHERE id IN (1, 2, 3)"},
    {kAll,
     "UPDATE accounts SET kind = n FROM (SELECT account, count(*) n FROM entries GROUP BY 1) s"
     " WHERE id = account AND id < 20"},
    {kAll, "INSERT INTO entries SELECT 9000, max(line) + 1 FROM entries"},
    {kStubs, "UPDATE accounts SET id = id + 2000 WHERE id = 9"},
    {kStubs, "UPDATE accounts SET serial = DEFAULT WHERE id = 10"},
    {kStubs, "UPDATE entries SET tags[2] = 5 WHERE account = 6"},
    {kStubs, "UPDATE moods SET n = n + 1 WHERE mood = 'ok'"},
};

// The rows with their types and the command tag, or the SQLSTATE.
std::string outcome_of(PGresult* owned) {
  const std::unique_ptr<PGresult, decltype(&PQclear)> result(owned, PQclear);
  if (const char* state = PQresultErrorField(owned, PG_DIAG_SQLSTATE)) return state;
  std::string text = PQcmdStatus(owned);
  for (int column = 0; column < PQnfields(owned); ++column) {
    text += fmt::format("\n{} {}({}):", PQfname(owned, column), PQftype(owned, column),
                        PQfmod(owned, column));
    // The twins' row types differ.
    if (PQftype(owned, column) >= 16384) text.erase(text.rfind(' '));
    for (int row = 0; row < PQntuples(owned); ++row) {
      text += fmt::format(
          " {}", PQgetisnull(owned, row, column) != 0 ? "NULL" : PQgetvalue(owned, row, column));
    }
  }
  return text;
}

class Routing : public ClusterTest {
 protected:
  Routing() {
    db.execute(sql("CREATE TYPE mood AS ENUM ('sad', 'ok', 'glad'); CREATE SCHEMA plain"));
    plain.execute(sql("SET search_path = plain"));
    on_both(kTables);
    db.execute(sql("SET cleave.shard_count = 4"));
    for (const auto& [table, column] : {std::pair{"accounts", "id"},
                                        {"entries", "account"},
                                        {"moods", "mood"},
                                        {"words", "word"}}) {
      db.execute(sql("SELECT create_distributed_table({}, {})", Text{table}, Text{column}));
    }
    db.execute(sql("SELECT create_reference_table('kinds')"));
  }

  void on_both(const std::string& statements) {
    db.execute(Sql::verbatim(statements));
    plain.execute(Sql::verbatim(statements));
  }

  std::string compare(const std::string& statement) {
    std::string expected = outcome_of(PQexec(plain.native(), statement.c_str()));
    EXPECT_EQ(outcome_of(PQexec(db.native(), statement.c_str())), expected) << statement;
    EXPECT_THAT(expected, testing::Not(testing::MatchesRegex("42(601|703|P01|803|883)")))
        << statement;
    return expected;
  }

  void expect_path(const Case& each) {
    const std::string plan =
        outcome_of(PQexec(db.native(), ("EXPLAIN (VERBOSE) " + each.statement).c_str()));
    if (each.path.empty()) {
      EXPECT_THAT(plan, testing::Not(HasSubstr(kSome))) << each.statement;
    } else {
      EXPECT_THAT(plan, HasSubstr(each.path)) << each.statement;
    }
  }

  void compare_tables() {
    for (const char* table : {"accounts", "entries", "moods", "words"}) {
      EXPECT_EQ(
          text_of(db,
                  sql("SELECT count(*), md5(string_agg(t::text, '' ORDER BY t::text)) FROM {} t",
                      Identifier{table})),
          text_of(plain,
                  sql("SELECT count(*), md5(string_agg(t::text, '' ORDER BY t::text)) FROM {} t",
                      Identifier{table})))
          << table;
    }
  }

  pq::Connection plain = cluster.connect();
};

TEST_F(Routing, StatementsGiveWhatPlainTablesGive) {
  for (const Case& each : kReads) {
    expect_path(each);
    compare(each.statement);
  }
  for (const Case& each : kWrites) {
    expect_path(each);
    compare(each.statement);
  }
  compare_tables();

  compare("BEGIN");
  for (const Case& each : kWrites) {
    compare("SAVEPOINT s");
    compare(compare(each.statement).size() == 5 ? "ROLLBACK TO s" : "RELEASE s");
  }
  for (const Case& each : kReads) compare(each.statement);
  compare("SAVEPOINT s; DELETE FROM entries; ROLLBACK TO s");
  compare("DECLARE c CURSOR FOR SELECT * FROM entries WHERE line = 8 LIMIT 1; FETCH c");
  compare("DELETE FROM entries WHERE CURRENT OF c");
  compare("COMMIT");
  compare_tables();

  compare(
      "PREPARE u (int, text) AS UPDATE accounts SET code = $2 WHERE id = $1 RETURNING id, code");
  compare(
      "PREPARE s (int, int) AS SELECT line FROM entries WHERE account = $1 ORDER BY 1 LIMIT $2");
  compare("PREPARE i (int) AS INSERT INTO entries VALUES ($1, -1)");
  for (int key = 20; key < 32; ++key) {
    if (key == 29)
      db.execute(
          sql("SELECT alter_distributed_table('accounts', shard_count => 3, cascade_to_colocated "
              "=> true)"));
    compare(fmt::format("EXECUTE u ({0}, 'v{0}')", key));
    compare(fmt::format("EXECUTE i ({})", key));
    compare(fmt::format("EXECUTE s ({}, {})", key, key % 4));
  }
  expect_path({"chosen by key", "EXECUTE u (1, '')"});
  EXPECT_EQ(text_of(db, sql("SELECT DISTINCT custom_plans FROM pg_prepared_statements")), "5");
  compare_tables();
}

TEST_F(Routing, AWriteCommitsOnlyWithItsTransaction) {
  const char* update = "UPDATE accounts SET rank = 99 WHERE id = 1";
  compare(fmt::format("{}; SELECT 1 / 0", update));
  compare(fmt::format("DO $$ BEGIN {}; PERFORM 1 / 0; END $$", update));
  compare(fmt::format("CREATE FUNCTION f() RETURNS int LANGUAGE sql AS '{} RETURNING 0'", update));
  compare("SELECT 1 / f()");
  compare("SET default_transaction_read_only = on");
  EXPECT_EQ(compare(update), "25006");
  compare("RESET default_transaction_read_only");

  pq::Connection pipeline = cluster.connect();
  PQenterPipelineMode(pipeline.native());
  for (const char* statement : {update, "SELECT 1 / 0"}) {
    PQsendQueryParams(pipeline.native(), statement, 0, nullptr, nullptr, nullptr, nullptr, 0);
  }
  PQpipelineSync(pipeline.native());
  EXPECT_EQ(outcome_of(PQgetResult(pipeline.native())), "UPDATE 1");
  EXPECT_EQ(PQgetResult(pipeline.native()), nullptr);
  EXPECT_EQ(outcome_of(PQgetResult(pipeline.native())), "22012");
  compare_tables();

  // Alone in its transaction, in either protocol, it needs no COMMIT on the worker.
  for (const bool extended : {false, true}) {
    pq::Connection client = cluster.connect();
    const char* lone = "UPDATE accounts SET kind = 0 WHERE id = 1";
    EXPECT_EQ(outcome_of(extended ? PQexecParams(client.native(), lone, 0, nullptr, nullptr,
                                                 nullptr, nullptr, 0)
                                  : PQexec(client.native(), lone)),
              "UPDATE 1");
    const Sql last =
        sql("SELECT query FROM pg_stat_activity WHERE application_name = 'cleave ' || {}",
            client.backend());
    std::string seen;
    for (const int node : {1, 2}) seen += text_of(worker(node).query(last));
    EXPECT_THAT(seen, HasSubstr("cleave_internal.serve"));
  }

  // The second of two writers waits, and builds on the first.
  pq::Connection other = cluster.connect();
  db.execute(sql("BEGIN; UPDATE accounts SET rank = rank + 10 WHERE id = 1"));
  other.send(sql("UPDATE accounts SET rank = rank + 100 WHERE id = 1 RETURNING rank"));
  wait_until_blocked_on_a_worker();
  db.execute(sql("COMMIT"));
  EXPECT_EQ(text_of(other.finish()), "111");

  other.execute(sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"));
  db.execute(sql("SELECT alter_distributed_table('words', shard_count => 2)"));
  EXPECT_EQ(error_of(other, sql("SELECT * FROM words WHERE word = 'a'")).state(),
            sqlstate::kSerializationFailure);
}

TEST_F(Routing, PrivilegesPoliciesAndTriggersHold) {
  db.execute(sql("CREATE ROLE clerk; GRANT USAGE ON SCHEMA plain TO clerk"));
  on_both(
      "GRANT SELECT (id, rank), UPDATE (rank) ON accounts TO clerk;"
      "GRANT ALL ON words TO clerk; ALTER TABLE words ENABLE ROW LEVEL SECURITY;"
      "CREATE POLICY p ON words USING (word < 'c'); SET ROLE clerk");
  for (const char* refused :
       {"SELECT name FROM accounts WHERE id = 1", "SELECT sum(balance) FROM accounts",
        "UPDATE accounts SET name = '' WHERE id = 1", "DELETE FROM accounts WHERE id = 1",
        "UPDATE accounts SET rank = 1 WHERE id = 1 RETURNING name",
        "INSERT INTO accounts VALUES (0)", "SELECT (SELECT count(*) FROM entries)",
        "INSERT INTO words VALUES ('z')"}) {
    EXPECT_EQ(compare(refused), "42501") << refused;
  }
  for (const Case& each : {Case{kStubs, "UPDATE accounts SET rank = 3 WHERE id = 1 RETURNING rank"},
                           {kAll, "SELECT sum(rank) FROM accounts"},
                           {kStubs, "SELECT count(*) FROM words"},
                           {kStubs, "DELETE FROM words WHERE word = 'c'"}}) {
    expect_path(each);
    compare(each.statement);
  }

  on_both(
      "RESET ROLE; DELETE FROM entries WHERE account IS NULL;"
      "ALTER TABLE entries ADD FOREIGN KEY (account) REFERENCES accounts ON DELETE CASCADE");
  for (const Case& each : {Case{kOne, "UPDATE accounts SET rank = 2 WHERE id = 2"},
                           {kStubs, "INSERT INTO entries VALUES (7000, 1)"},
                           {kStubs, "DELETE FROM accounts WHERE id = 3"}}) {
    expect_path(each);
    compare(each.statement);
  }
  on_both(
      "ALTER TABLE words ADD m int, ADD UNIQUE (word, m) DEFERRABLE, DISABLE ROW LEVEL SECURITY;"
      "ALTER TABLE accounts ADD CHECK (kind < 2) NOT VALID");
  for (const Case& each : {Case{kStubs, "UPDATE words SET m = 1 WHERE word = 'a'"},
                           {kOne, "UPDATE accounts SET kind = 9 WHERE id = 4"}}) {
    expect_path(each);
    compare(each.statement);
  }
  on_both(
      "PREPARE u AS UPDATE accounts SET rank = 2 WHERE id = 4; EXECUTE u;"
      "CREATE FUNCTION mark() RETURNS trigger LANGUAGE plpgsql AS"
      " 'BEGIN NEW.name = ''marked''; RETURN NEW; END';"
      "CREATE TRIGGER mark BEFORE UPDATE ON accounts FOR EACH ROW EXECUTE FUNCTION mark();"
      "EXECUTE u");
  compare_tables();
}

}  // namespace
}  // namespace cleave::test
