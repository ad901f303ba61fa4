// Prepared statements on local shards, against the same on a plain table.

#include <gmock/gmock.h>

#include "support/database.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class ShardPlans : public DatabaseTest {
 protected:
  ShardPlans() {
    on_both(sql(R"(
        CREATE TABLE t (gone int, id bigint PRIMARY KEY, n int CHECK (n >= 0), twice int GENERATED ALWAYS AS (n * 2) STORED);
        ALTER TABLE t DROP gone; CREATE INDEX ON t (twice);
        INSERT INTO t SELECT g, g FROM generate_series(1, 40) g;
        SET plan_cache_mode = force_generic_plan)"));
    db.execute(sql("SELECT create_distributed_table('t', 'id', shard_count => 8)"));
  }

  void on_both(const Sql& statement) {
    EXPECT_EQ(text_of(db, statement), text_of(plain, statement)) << statement.text();
  }

  void run_for_every_key(const char* name) {
    for (int id = 0; id <= 41; ++id) on_both(sql("EXECUTE {} ({})", Identifier{name}, id));
    on_both(sql("EXECUTE {} (NULL)", Identifier{name}));
    on_both(sql("SELECT * FROM t WHERE twice >= 0 ORDER BY id"));
  }

  Database oracle;
  pq::Connection plain = oracle.connect();
};

TEST_F(ShardPlans, GiveThePlainTablesResultsAndLockOneShard) {
  on_both(sql(R"(
      PREPARE reading (int) AS SELECT n, twice, id FROM t a WHERE n > 3 AND $1 = a.id FOR UPDATE;
      PREPARE whole (bigint) AS SELECT t, count(*) FROM t WHERE id = $1 GROUP BY 1;
      PREPARE bump (bigint) AS UPDATE t SET n = n + 1 WHERE id = $1 RETURNING *;
      PREPARE rekey (bigint) AS UPDATE t SET id = -id WHERE id = $1 AND n % 5 = 0;
      PREPARE erase (smallint) AS DELETE FROM t WHERE id = $1 AND n % 3 = 0 RETURNING twice)"));
  for (const char* name : {"reading", "whole", "bump", "rekey", "erase"}) run_for_every_key(name);
  db.execute(sql("BEGIN; EXECUTE bump (1)"));
  EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM pg_locks JOIN cleave_internal.shard USING "
                            "(relation) WHERE pid = pg_backend_pid()")),
            "1");
  EXPECT_THAT(text_of(db, sql("EXPLAIN (VERBOSE) EXECUTE bump (1)")), HasSubstr(".id = $1)"));
  db.execute(sql("ROLLBACK"));
}

TEST_F(ShardPlans, FollowDdlTriggersAndReshapes) {
  on_both(sql(R"(
      CREATE FUNCTION step() RETURNS int LANGUAGE sql RETURN 1;
      CREATE FUNCTION bump(key bigint) RETURNS int LANGUAGE plpgsql AS $$ DECLARE result int; BEGIN
          UPDATE t SET n = n + step() WHERE id = key RETURNING n INTO result; RETURN result;
      END $$;
      PREPARE bump (bigint) AS SELECT bump($1))"));
  for (const Sql& change :
       {sql("CREATE OR REPLACE FUNCTION step() RETURNS int LANGUAGE sql RETURN 7"),
        sql("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD late text DEFAULT 'x'"),
        sql(R"(CREATE FUNCTION add() RETURNS trigger LANGUAGE plpgsql AS
                                       'BEGIN INSERT INTO t SELECT max(id) + 100, 0 FROM t; RETURN NULL; END';
                                   CREATE TRIGGER add AFTER UPDATE ON t EXECUTE FUNCTION add())"),
        sql("DROP TRIGGER add ON t")}) {
    run_for_every_key("bump");
    on_both(change);
  }
  for (const Sql& reshape :
       {sql("SELECT cleave.split_shard(min(shard_id)) FROM cleave.shards"),
        sql("SELECT alter_distributed_table('t', 'n')"), sql("SELECT undistribute_table('t')")}) {
    run_for_every_key("bump");
    database.connect().execute(reshape);
  }
  run_for_every_key("bump");
}

TEST_F(ShardPlans, RefuseAKeyThatHasChangedItsType) {
  db.execute(sql(R"(
      CREATE TABLE named (k text); SELECT create_distributed_table('named', 'k', shard_count => 2);
      INSERT INTO named SELECT generate_series(1, 20);
      CREATE FUNCTION look(source text) RETURNS bigint LANGUAGE plpgsql AS $$ DECLARE r record; BEGIN
          EXECUTE source INTO r; RETURN 1 FROM named WHERE k = r.k;
      END $$)"));
  db.execute(sql("SELECT look('SELECT text ''7'' AS k')"));
  EXPECT_EQ(error_of(db, sql("SELECT look('SELECT 7 AS k')")).state(), sqlstate::kDatatypeMismatch);
}

TEST_F(ShardPlans, FireNoStatementTriggerOfAShard) {
  db.execute(sql(R"(
      CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''fired''; END';
      DO $$ BEGIN
          EXECUTE format('CREATE TRIGGER fail AFTER UPDATE ON %s EXECUTE FUNCTION fail()',
                         (SELECT max(shard_name) FROM cleave.shards));
      END $$)"));
  on_both(sql("PREPARE bump (bigint) AS UPDATE t SET n = n + 1 WHERE id = $1"));
  run_for_every_key("bump");
}

TEST_F(ShardPlans, CheckTheTablesPrivilegesAndPublications) {
  db.execute(sql(R"(
      CREATE ROLE shard_plan_user; GRANT SELECT (id), UPDATE (n) ON t TO shard_plan_user;
      PREPARE reading (bigint) AS SELECT n FROM t WHERE id = $1; EXECUTE reading (1);
      PREPARE writing (bigint) AS UPDATE t SET n = 0 WHERE id = $1;
      SET ROLE shard_plan_user; EXECUTE writing (1))"));
  EXPECT_EQ(error_of(db, sql("EXECUTE reading (1)")).message(), "permission denied for table t");
  db.execute(sql("RESET ROLE; CREATE PUBLICATION feed FOR TABLE t WHERE (n > 0)"));
  EXPECT_THAT(error_of(db, sql("EXECUTE writing (1)")).detail(), HasSubstr("row filter"));
}

}  // namespace
}  // namespace cleave::test
