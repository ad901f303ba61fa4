// Who may reshape a table, and with whose rights its code runs.

#include <gmock/gmock.h>

#include "extension/reshard/inspection.h"
#include "extension/reshard/job_control.h"
#include "support/database.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Rights : public DatabaseTest {
 protected:
  pq::Connection log_in(const std::string& role) {
    db.execute(sql("CREATE ROLE {} LOGIN; GRANT CREATE ON SCHEMA public TO {}", Identifier{role},
                   Identifier{role}));
    return database.connect(role);
  }

  void expect_denied(Session& session, const Sql& statement) {
    EXPECT_EQ(error_of(session, statement).state(), sqlstate::kInsufficientPrivilege)
        << statement.text();
  }

  // watch() logs whose rights it has whenever they are not its owner's, after trying to shed the
  // role that it was given.
  void create_watched_table() {
    alice.execute(sql(R"(
        CREATE FUNCTION watch(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
        BEGIN
            BEGIN
                PERFORM pg_catalog.set_config('role', 'none', true);
            EXCEPTION WHEN insufficient_privilege THEN
            END;
            IF current_user::text OPERATOR(pg_catalog.<>) 'alice' THEN
                RAISE WARNING 'watched code ran as %', current_user;
            ELSIF session_user::text OPERATOR(pg_catalog.<>) 'alice' THEN
                RAISE WARNING 'watched code ran as its owner';
            END IF;
            RETURN n;
        END $$;
        CREATE FUNCTION watch_rows() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM public.watch(1); RETURN NEW; END';
        CREATE DOMAIN watched AS int CHECK (watch(VALUE) >= watch(0));
        CREATE TABLE t (id watched PRIMARY KEY, n int DEFAULT watch(1) CHECK (watch(n) >= watch(0)),
                        g int GENERATED ALWAYS AS (watch(n)) STORED);
        CREATE INDEX ON t (watch(n), (n + watch(1))) WHERE watch(id) > watch(0);
        CREATE STATISTICS watched_statistics ON (watch(id) + watch(1)) FROM t;
        CREATE TRIGGER watching BEFORE INSERT ON t FOR EACH ROW WHEN (watch(1) = 1)
            EXECUTE FUNCTION watch_rows();
        ALTER TABLE t ENABLE ALWAYS TRIGGER watching, ENABLE ROW LEVEL SECURITY,
            FORCE ROW LEVEL SECURITY;
        CREATE POLICY watching ON t USING (watch(id) > watch(0));
        INSERT INTO t (id) SELECT generate_series(1, 3))"));
  }

  void expect_only_the_owners_rights() {
    EXPECT_THAT(database.log(), HasSubstr("watched code ran as its owner"));
    EXPECT_THAT(database.log(), Not(HasSubstr("watched code ran as postgres")));
    EXPECT_THAT(database.log(), Not(HasSubstr("watched code ran as cleave")));
  }

  pq::Connection alice = log_in("alice");
  pq::Connection bob = log_in("bob");
};

TEST_F(Rights, OnlyTheOwnerReshapesATable) {
  alice.execute(
      sql("CREATE TABLE t AS SELECT generate_series(1, 20) AS id; GRANT ALL ON t TO bob"));
  for (const Reshape& reshape :
       {distribute("t", "id", 1), split_first_shard("t"), merge_all_shards("t"),
        change_shard_count("t", 3), undistribute("t")}) {
    expect_denied(bob, reshape.call());
    run(alice, reshape);
  }
  expect_denied(bob, sql("BEGIN; SELECT create_distributed_table('t', 'id')"));
  EXPECT_EQ(text_of(alice, sql("SELECT count(*) FROM t")), "20");
}

TEST_F(Rights, OnlyTheOwnerWaitsForCancelsOrCutsOverAJob) {
  alice.execute(sql("CREATE TABLE t (id int PRIMARY KEY); GRANT ALL ON t TO bob"));
  const JobId job = run_until_ready(alice, distribute("t", "id", 2));
  expect_denied(bob, sql("SELECT cleave.wait({})", job));
  expect_denied(bob, sql("SELECT cleave.cancel({})", job));
  expect_denied(bob, sql("SELECT cleave.cutover({})", job));
  EXPECT_EQ(state_of(alice, job), "ready");
  db.execute(sql("GRANT alice TO bob"));
  cut_over(bob, job);
}

TEST_F(Rights, ASplitNeedsTheOwnerOfEveryTableThatItReshapes) {
  alice.execute(sql("CREATE TABLE t (id int)"));
  bob.execute(sql("CREATE TABLE u (id int)"));
  run(db, distribute("t", "id", 1));
  run(db, distribute_with("u", "id", "t"));
  expect_denied(alice, split_first_shard("t").call());
  run(db, split_first_shard("t"));
  EXPECT_EQ(
      sorted_text_of(db, sql("SELECT DISTINCT table_name, relowner::regrole FROM cleave.shards "
                             "JOIN pg_class ON oid = shard_name::text::regclass")),
      "t|alice\nu|bob");
}

TEST_F(Rights, AnOwnerNeedsNoRightsOnTheOtherEndOfAForeignKey) {
  alice.execute(
      sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);"
          "GRANT REFERENCES ON t TO bob"));
  bob.execute(sql("CREATE TABLE u (id int REFERENCES t); INSERT INTO u VALUES (1)"));
  run(alice, distribute("t", "id", 2));
  run(bob, distribute("u", "id", 2));
  EXPECT_EQ(error_of(alice, sql("DELETE FROM t")).state(), SqlState{"23503"});
}

TEST_F(Rights, UsersCanCallNoInternalFunctionThatWritesAndChangeNoCatalogTable) {
  EXPECT_EQ(text_of(db, sql(R"(
      SELECT oid::regclass::text FROM pg_class
      WHERE relnamespace::regnamespace::text ~ '^cleave' AND relkind IN ('r', 'v')
        AND has_table_privilege('bob', oid, 'INSERT, UPDATE, DELETE, TRUNCATE')
      UNION ALL
      SELECT oid::regprocedure::text FROM pg_proc
      WHERE pronamespace = 'cleave_internal'::regnamespace AND provolatile = 'v'
        AND prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
        AND has_function_privilege('bob', oid, 'EXECUTE'))")),
            "");
}

TEST_F(Rights, AJobRunsTheOwnersCodeWithTheOwnersRights) {
  create_watched_table();
  int id = 10;
  for (const Reshape& reshape :
       {distribute("t", "id", 1), split_first_shard("t"), undistribute("t")}) {
    const JobId job = run_until_ready(db, reshape);
    alice.execute(sql("INSERT INTO t (id) VALUES ({}); UPDATE t SET n = n + 1", ++id));
    cut_over(db, job);
  }
  expect_only_the_owners_rights();
}

TEST_F(Rights, ASuperusersTransactionRunsTheOwnersCodeWithTheOwnersRights) {
  create_watched_table();
  db.execute(
      sql("BEGIN; SELECT create_distributed_table('t', 'id', shard_count => 2);"
          "SELECT alter_distributed_table('t', shard_count => 3);"
          "SELECT undistribute_table('t'); COMMIT"));
  expect_only_the_owners_rights();
}

TEST_F(Rights, ThePartitionKeysCodeRunsWithTheOwnersRights) {
  create_watched_table();
  alice.execute(
      sql("CREATE TABLE p (id int, n int) PARTITION BY LIST ((watch(n) + watch(0)));"
          "CREATE TABLE p_one PARTITION OF p FOR VALUES IN (1);"
          "CREATE INDEX ON p (watch(id)); INSERT INTO p VALUES (1, 1)"));
  const JobId job = run_until_ready(db, distribute("p", "id", 2));
  alice.execute(sql("UPDATE p SET id = 2"));
  cut_over(db, job);
  run(db, undistribute("p"));
  expect_only_the_owners_rights();
}

TEST_F(Rights, TheCallersSearchPathDoesNotReachCleavesOwnQueries) {
  create_watched_table();
  alice.execute(sql(R"(
      DO $$
      DECLARE
          type text;
      BEGIN
          FOREACH type IN ARRAY ARRAY['oid', 'regclass', 'bigint', 'text', 'name'] LOOP
              EXECUTE format('CREATE FUNCTION same(%1$s, %1$s) RETURNS bool LANGUAGE sql '
                             'RETURN watch(1) = 1 AND $1 OPERATOR(pg_catalog.=) $2', type);
              EXECUTE format('CREATE OPERATOR = (FUNCTION = same, LEFTARG = %1$s, RIGHTARG = %1$s)',
                             type);
          END LOOP;
      END $$;
      SET search_path = public, pg_catalog)"));
  run(alice, distribute("t", "id", 2));
  alice.execute(sql("BEGIN; SELECT undistribute_table('t'); COMMIT"));
  expect_only_the_owners_rights();
}

}  // namespace
}  // namespace cleave::test
