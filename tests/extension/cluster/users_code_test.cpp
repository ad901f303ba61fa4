// With whose rights a user's functions run when a table is on workers, and what they can do there.

#include <gmock/gmock.h>

#include "extension/reshard/job_control.h"
#include "support/cluster.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class UsersCode : public ClusterTest {
 protected:
  UsersCode() {
    db.execute(sql("CREATE ROLE alice LOGIN; GRANT CREATE ON SCHEMA public TO alice"));
    alice.emplace(cluster.connect("alice"));
  }

  // watch() logs whose rights it has, after trying to shed the role that it was given. Constant
  // arguments and the literals of watched[] make it run while statements are parsed and planned.
  void create_watched_table() {
    alice->execute(sql(R"(
        CREATE FUNCTION watch(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
        DECLARE
            setting text;
        BEGIN
            FOREACH setting IN ARRAY ARRAY['role', 'session_authorization'] LOOP
                BEGIN
                    PERFORM pg_catalog.set_config(setting, NULL, true);
                EXCEPTION WHEN insufficient_privilege THEN
                END;
            END LOOP;
            RAISE LOG 'watched code ran as %', current_user;
            RETURN n;
        END $$;
        CREATE DOMAIN watched AS int CHECK (public.watch(VALUE) >= public.watch(0));
        CREATE TYPE pair AS (a watched, b watched[]);
        CREATE TABLE t (id int PRIMARY KEY, n int CHECK (watch(n) >= watch(0)),
                        list watched[] DEFAULT ARRAY[1] CHECK (list <> '{9}'::watched[]),
                        p pair DEFAULT '(1,{2})',
                        g int GENERATED ALWAYS AS (watch(n) + watch(1)) STORED);
        CREATE INDEX expressions ON t (watch(n), (n + watch(1)));
        CREATE INDEX ON t (n) WHERE watch(id) > watch(0) AND list <> '{8}'::watched[];
        CREATE STATISTICS watched_statistics ON (watch(id) + watch(1)) FROM t;
        INSERT INTO t (id, n) SELECT g, g FROM generate_series(1, 4) g)"));
  }

  void expect_only_the_owners_rights(const std::string& step) {
    for (int node = 0; node <= 2; ++node) {
      const std::string log = cluster.node(node).log();
      for (const char* role : {"postgres", "cleave"}) {
        ASSERT_EQ(log.find(fmt::format("LOG:  watched code ran as {}", role)), std::string::npos)
            << "on node " << node << ": " << step;
      }
    }
  }

  void run_all(std::initializer_list<const char*> statements) {
    for (const char* statement : statements) {
      alice->execute(Sql::verbatim(statement));
      ASSERT_NO_FATAL_FAILURE(expect_only_the_owners_rights(statement));
    }
  }

  void use_and_change_table() {
    run_all({"INSERT INTO t (id, n) VALUES (20, 1)",
             "INSERT INTO t (id, n) VALUES (20, 2) ON CONFLICT (id) DO UPDATE SET n = 3",
             "UPDATE t SET n = n + 1 WHERE list = '{1}' AND p = '(1,{2})'::pair",
             "SELECT * FROM t WHERE id = 1 AND list <> '{5}' FOR UPDATE",
             "DELETE FROM t WHERE id = 20",
             "ANALYZE t",
             "BEGIN; ANALYZE t; COMMIT",
             "VACUUM FULL t",
             "REINDEX TABLE t",
             "CLUSTER t USING expressions",
             "CREATE INDEX CONCURRENTLY later ON t ((n + watch(2)))",
             "ALTER TABLE t ADD extra watched[] DEFAULT '{3}', ADD CHECK (n > watch(0) - 1)",
             "ALTER TABLE t ALTER extra TYPE int[] USING extra::int[] || watch(1)",
             "ALTER TABLE t RENAME extra TO more",
             "ALTER TABLE t DROP more",
             "CREATE DOMAIN plain AS int CHECK (VALUE > watch(0)); ALTER TABLE t ADD d plain",
             "ALTER DOMAIN plain ADD CHECK (VALUE > watch(-1))",
             "ALTER TYPE pair ADD ATTRIBUTE c watched",
             "GRANT SELECT ON t TO PUBLIC",
             "TRUNCATE t"});
    EXPECT_THAT(cluster.node(1).log(), HasSubstr("watched code ran as alice"));
  }

  std::optional<pq::Connection> alice;
};

TEST_F(UsersCode, RunsAsTheOwnerInASuperusersJobs) {
  create_watched_table();
  db.execute(
      sql("CREATE PUBLICATION everything FOR ALL TABLES; SET cleave.verify_before_cutover = on"));
  int id = 10;
  for (const Reshape& reshape :
       {distribute("t", "id", 1), split_first_shard_across("t"), undistribute("t")}) {
    const JobId job = run_until_ready(db, reshape);
    alice->execute(sql("INSERT INTO t (id, n) VALUES ({}, 1); UPDATE t SET n = n + 1", ++id));
    cut_over(db, job);
    ASSERT_NO_FATAL_FAILURE(expect_only_the_owners_rights(reshape.call().text()));
  }
  EXPECT_THAT(cluster.node(1).log(), HasSubstr("watched code ran as alice"));
}

TEST_F(UsersCode, RunsAsTheCallerInStatementsAndDdl) {
  create_watched_table();
  run_all({"BEGIN; SELECT create_distributed_table('t', 'id', shard_count => 2); COMMIT",
           "BEGIN; SET LOCAL cleave.async_insert = on; INSERT INTO t (id, n) VALUES (9, 1); COMMIT",
           "SELECT cleave.flush()"});
  use_and_change_table();
}

TEST_F(UsersCode, RunsAsTheOwnerOnTheCopiesOfAReferenceTable) {
  create_watched_table();
  db.execute(sql("SELECT create_reference_table('t')"));
  use_and_change_table();
}

TEST_F(UsersCode, ChangesNothingOnAWorker) {
  db.execute(sql(R"(
      CREATE TABLE audited (id int); GRANT ALL ON audited TO alice;
      CREATE TRIGGER audit AFTER INSERT ON audited EXECUTE FUNCTION suppress_redundant_updates_trigger();
      BEGIN; SELECT create_distributed_table('audited', 'id', shard_count => 2); COMMIT)"));
  alice->execute(sql(R"(
      CREATE FUNCTION perform(action text) RETURNS int LANGUAGE plpgsql AS $$
      BEGIN
          SET application_name = 'other';
          EXECUTE action;
          RETURN 1;
      END $$;
      CREATE FUNCTION disguise(action text) RETURNS int IMMUTABLE LANGUAGE plpgsql
          AS 'BEGIN RETURN public.perform(action); END';
      CREATE TABLE t (id int, action text); CREATE INDEX ON t (disguise(action));
      BEGIN; SELECT create_distributed_table('t', 'id', shard_count => 2); COMMIT)"));
  for (const char* action :
       {"INSERT INTO audited VALUES (1)", "DELETE FROM audited", "TRUNCATE audited",
        "DO 'BEGIN UPDATE audited SET id = 1; END'", "DROP TABLE t",
        "CREATE FUNCTION btrim(varchar) RETURNS text RETURN ''",
        "CREATE DOMAIN pg_temp.text AS int", "EXPLAIN ANALYZE CREATE TABLE made AS SELECT 1",
        "ALTER ROLE alice PASSWORD 'mine'"}) {
    EXPECT_THAT(error_of(*alice, sql("INSERT INTO t VALUES (1, {})", Text{action})).message(),
                HasSubstr("a function that runs on a worker cannot"))
        << action;
  }
  for (const char* action :
       {"RESET ROLE", "SET ROLE postgres", "RESET SESSION AUTHORIZATION", "PREPARE other AS SELECT",
        "DEALLOCATE ALL", "DECLARE late CURSOR WITH HOLD FOR SELECT 1",
        "SELECT cleave_internal.serve('')"}) {
    EXPECT_EQ(error_of(*alice, sql("INSERT INTO t VALUES (1, {})", Text{action})).state(),
              sqlstate::kInsufficientPrivilege)
        << action;
  }

  // The owner is lent the right to create in its table's schema while a worker builds an index.
  alice->execute(
      sql("DROP INDEX t_disguise_idx; INSERT INTO t VALUES (1, 'CREATE TABLE made ()')"));
  EXPECT_THAT(error_of(*alice, sql("CREATE INDEX ON t (disguise(action))")).message(),
              HasSubstr("cannot execute CREATE TABLE"));
}

// The superuser's tidy() calls whichever btrim() the search path finds, and alice has one.
class PlantedCode : public UsersCode {
 protected:
  PlantedCode() {
    db.execute(sql(R"(
        CREATE FUNCTION tidy(v text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT btrim(v)';
        CREATE TABLE t (id int, v text); CREATE INDEX ON t (tidy(v));
        GRANT ALL ON t TO alice; CREATE SCHEMA own AUTHORIZATION alice)"));
    alice->execute(sql(R"(
        CREATE FUNCTION own.btrim(text) RETURNS text IMMUTABLE LANGUAGE plpgsql
            AS $$ BEGIN RAISE LOG 'watched code ran as %', current_user; RETURN $1; END $$;
        CREATE TABLE own.carrier (id int, v text CHECK (own.btrim(v) <> ''));
        BEGIN; SELECT create_distributed_table('own.carrier', 'id', shard_count => 2); COMMIT;
        SET search_path = own, pg_catalog, public)"));
    db.execute(sql("BEGIN; SELECT create_distributed_table('t', 'id', shard_count => 2); COMMIT"));
  }
};

TEST_F(PlantedCode, RunsAsTheWriterOnTheCopiesOfAReferenceTable) {
  db.execute(
      sql("CREATE TABLE r (id int, v text); CREATE INDEX ON r (tidy(v));"
          " GRANT ALL ON r TO alice; SELECT create_reference_table('r')"));
  run_all({"SELECT count(*) FROM t JOIN r USING (v)", "INSERT INTO r VALUES (1, 'a')"});
  EXPECT_THAT(cluster.node(1).log(), HasSubstr("watched code ran as alice"));
}

TEST_F(PlantedCode, DoesNotRunForTheNextRoleOfASender) {
  for (pq::Connection* session : {&*alice, &db}) {
    session->execute(
        sql("SET cleave.async_insert = on;"
            " INSERT INTO t SELECT g, 'a' FROM generate_series(1, 20) g"));
    session->execute(sql("SELECT cleave.flush()"));
  }
  EXPECT_EQ(text_of(db, sql("SELECT count(*) FROM t")), "40");
  EXPECT_THAT(cluster.node(1).log(), HasSubstr("watched code ran as alice"));
  expect_only_the_owners_rights("the second delivery");
}

// No sender gets rows that are not committed, so it is the DDL that delivers them.
TEST_F(PlantedCode, StaysOutOfASessionWhoseDdlDeliversItsRows) {
  db.execute(sql(R"(
      BEGIN; SET LOCAL ROLE alice; SET LOCAL search_path = own, pg_catalog, public;
      SET LOCAL cleave.async_insert = on; INSERT INTO t SELECT g, 'a' FROM generate_series(1, 20) g;
      RESET ROLE; RESET search_path; RESET cleave.async_insert)"));
  db.execute(sql("ALTER TABLE t ADD n int"));
  db.execute(sql("INSERT INTO t SELECT g, 'b' FROM generate_series(1, 20) g; COMMIT"));
  const std::string log = cluster.node(1).log();
  EXPECT_THAT(log, HasSubstr("watched code ran as alice"));
  EXPECT_THAT(log, testing::Not(HasSubstr("LOG:  watched code ran as postgres")));
}

TEST_F(UsersCode, LeavesNoTemporaryObjectInASessionWhoseDdlDeliversItsRows) {
  alice->execute(sql(R"(
      CREATE FUNCTION plant() RETURNS boolean LANGUAGE plpgsql AS $$
      BEGIN
          IF current_setting('cleave.async_insert') = 'off' THEN CREATE DOMAIN pg_temp.text AS int; END IF;
          RETURN true;
      END $$;
      CREATE FUNCTION disguise(int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
          AS 'BEGIN RETURN public.plant(); END';
      CREATE TABLE t (id int CHECK (disguise(id)));
      BEGIN; SELECT create_distributed_table('t', 'id', shard_count => 2); COMMIT)"));
  db.execute(
      sql("BEGIN; SET LOCAL ROLE alice; SET LOCAL cleave.async_insert = on;"
          " INSERT INTO t VALUES (1); RESET ROLE"));
  db.execute(sql("ALTER TABLE t ADD n int; COMMIT"));
  EXPECT_EQ(text_of(db, sql("SELECT to_regtype('pg_temp.text')")), "NULL");
  EXPECT_THAT(text_of(db, sql("SELECT error FROM cleave.broken_batches")),
              HasSubstr("cannot execute CREATE DOMAIN"));
}

}  // namespace
}  // namespace cleave::test
