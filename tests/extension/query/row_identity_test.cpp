// What a table case cannot show: plans, many shards, other sessions and postgres_fdw.

#include <gmock/gmock.h>

#include "support/cluster.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;
using testing::Not;

// The parameter is the number of workers.
class RowIdentity : public ClusterTest, public testing::WithParamInterface<int> {
 protected:
  RowIdentity() : ClusterTest({.workers = GetParam()}) {}

  void distribute(int rows, int shards) {
    db.execute(
        sql("CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL DEFAULT 0);"
            " INSERT INTO t SELECT generate_series(1, {});"
            " SELECT create_distributed_table('t', 'id', shard_count => {}); ANALYZE t",
            rows, shards));
  }
  std::string rows_of(const char* query) { return text_of(db.query(Sql::verbatim(query))); }

  void wait_until_waiting(const pq::Connection& session) {
    GetParam() > 0 ? wait_until_blocked_on_a_worker() : wait_until_blocked(db, session.backend());
  }
};

TEST_P(RowIdentity, RowsAreFoundByCtidWithoutReadingTheOthers) {
  distribute(20'000, 8);
  for (const char* condition :
       {"ctid = '(3,600)'", "ctid = ANY (ARRAY(TABLE chosen))",
        "ctid IN (SELECT ctid FROM t WHERE id < 500 ORDER BY id LIMIT 50)"}) {
    db.execute(sql("CREATE TABLE IF NOT EXISTS chosen (place tid)"));
    const std::string plan =
        text_of(db.query(sql("EXPLAIN DELETE FROM t WHERE {}", Sql::verbatim(condition))));
    EXPECT_THAT(plan, HasSubstr("Tid Scan")) << condition;
    EXPECT_THAT(plan, Not(testing::ContainsRegex("Hash.* Join"))) << condition;
  }
  EXPECT_THAT(rows_of("EXPLAIN SELECT * FROM t WHERE ctid >= '(1,0)' AND ctid < '(2,0)'"),
              HasSubstr(GetParam() > 0 ? "WHERE (ctid >= " : "Tid Range Scan"));
}

TEST_P(RowIdentity, PostgresFdwChangesTheRowsThatItChose) {
  distribute(200, 4);
  db.execute(sql(
      "CREATE EXTENSION postgres_fdw;"
      " CREATE SERVER here FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host {}, port {}, dbname {});"
      " CREATE USER MAPPING FOR postgres SERVER here OPTIONS (user 'postgres');"
      " CREATE FOREIGN TABLE far (id int, n int) SERVER here OPTIONS (table_name 't')",
      Text{"127.0.0.1"}, Text{db.value<std::string>(sql("SHOW port"))}, Text{database.name()}));
  // A volatile condition keeps it from sending the statement whole.
  db.execute(sql("UPDATE far SET n = id WHERE id <= 10 AND random() < 2"));
  db.execute(sql("DELETE FROM far WHERE id BETWEEN 6 AND 25 AND random() < 2"));
  EXPECT_EQ(rows_of("SELECT count(*), sum(n), sum(id) FROM t"), "180|15|19790");
}

TEST_P(RowIdentity, ATriggersCtidIsRefusedRatherThanTakenForAnotherRows) {
  distribute(20, 4);
  db.execute(
      sql("CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql AS"
          " 'BEGIN DELETE FROM t WHERE ctid = NEW.ctid; RETURN NULL; END';"
          " CREATE TRIGGER forget AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION forget()"));
  EXPECT_EQ(error_of(db, sql("INSERT INTO t VALUES (21)")).state(), sqlstate::kNotSupported);
  db.execute(sql("SET enable_tidscan = off"));
  EXPECT_EQ(error_of(db, sql("INSERT INTO t VALUES (21)")).state(), sqlstate::kNotSupported);
  EXPECT_EQ(rows_of("SELECT count(*) FROM t"), "20");
}

TEST_P(RowIdentity, ATriggersCtidIsRefusedInAnyComparison) {
  distribute(20, 4);
  db.execute(
      sql(R"(CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
                    CREATE TRIGGER tidy AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION tidy())"));
  for (const char* test : {"ctid <> NEW.ctid", "ctid < NEW.ctid", "ctid IS DISTINCT FROM NEW.ctid",
                           "ctid NOT IN (NEW.ctid, NEW.ctid)", "(ctid = NEW.ctid OR id < 0)"}) {
    db.execute(
        sql("CREATE OR REPLACE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS"
            " 'BEGIN DELETE FROM t WHERE id = NEW.id AND {}; RETURN NEW; END'",
            Sql::verbatim(test)));
    EXPECT_EQ(error_of(db, sql("INSERT INTO t (id) VALUES (1000000)")).state(),
              sqlstate::kNotSupported)
        << test;
  }
  EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM t")), "20");
}

TEST_P(RowIdentity, ACursorsRowIsUpdatedAfterAnotherSessionsChange) {
  distribute(20, 4);
  pq::Connection other = cluster.connect();
  other.execute(sql("BEGIN; DECLARE c CURSOR FOR SELECT * FROM t WHERE id = 7; FETCH c"));
  db.execute(sql("BEGIN; UPDATE t SET n = 10 WHERE id = 7"));
  other.send(sql("UPDATE t SET n = n + 1 WHERE CURRENT OF c RETURNING *"));
  wait_until_waiting(other);
  db.execute(sql("COMMIT"));
  EXPECT_EQ(text_of(other.finish()), "7|11");
}

TEST_P(RowIdentity, AKeyUpdateThatWaitedFiresTheTriggersOfWhatItThenDoes) {
  distribute(20, 4);
  db.execute(
      sql("CREATE TABLE audit (op text, old_row text, new_row text);"
          " CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS"
          " 'BEGIN INSERT INTO audit VALUES (TG_OP, OLD, NEW); RETURN NULL; END';"
          " CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW"
          " EXECUTE FUNCTION note()"));
  const int far = db.value<int>(sql(
      "SELECT min(g) FROM generate_series(100, 200) g WHERE"
      " get_shard_id_for_distribution_column('t', g) <>"
      " ALL (SELECT get_shard_id_for_distribution_column('t', k) FROM generate_series(1, 2) k)"));
  pq::Connection other = cluster.connect();
  const auto race = [&](const Sql& first, const Sql& second) {
    db.execute(sql("TRUNCATE audit"));
    db.execute(sql("BEGIN; SET LOCAL session_replication_role = replica; {}", first));
    other.send(second);
    wait_until_waiting(other);
    db.execute(sql("COMMIT"));
    other.finish();
    return rows_of("TABLE audit");
  };
  EXPECT_EQ(race(sql("UPDATE t SET n = 5 WHERE id = 1"),
                 sql("MERGE INTO t USING (VALUES (1)) v (id) ON t.id = v.id"
                     " WHEN MATCHED AND n = 0 THEN UPDATE SET id = {} WHEN MATCHED THEN DELETE",
                     far)),
            "DELETE|(1,5)|NULL");
  EXPECT_EQ(
      race(sql("UPDATE t SET n = 5 WHERE id = 2"), sql("UPDATE t SET id = {} WHERE id = 2", far)),
      fmt::format("UPDATE|(2,5)|({},5)", far));
}

INSTANTIATE_TEST_SUITE_P(Workers, RowIdentity, testing::Values(0, 2));

class RowIdentityInManyShards : public RowIdentity {};

TEST_P(RowIdentityInManyShards, CtidStaysUniqueAndOrdered) {
  distribute(2000, 230);
  EXPECT_EQ(rows_of("SELECT count(DISTINCT ctid) FROM t"), "2000");
  EXPECT_EQ(rows_of("SELECT count(*) FROM t WHERE ctid < (SELECT ctid FROM t ORDER BY 1 OFFSET 1990"
                    " LIMIT 1)"),
            "1990");
  db.execute(sql("DELETE FROM t WHERE ctid = ANY (ARRAY(SELECT ctid FROM t WHERE id % 2 = 0))"));
  EXPECT_EQ(rows_of("SELECT count(*), sum(id % 2) FROM t"), "1000|1000");
}

INSTANTIATE_TEST_SUITE_P(Workers, RowIdentityInManyShards, testing::Values(0));

}  // namespace
}  // namespace cleave::test
