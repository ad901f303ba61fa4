#include <gmock/gmock.h>

#include <csignal>

#include "support/database.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

const Text kRaise{
    "DO $$ BEGIN RAISE 'what' USING ERRCODE = '22012', DETAIL = 'Why.', HINT = 'Way.'; END $$"};

std::string parts_of(const Error& error) {
  return fmt::format("{}|{}|{}|{}", error.state().text(), error.message(), error.detail(),
                     error.hint());
}

// The functions of tests/modules/bridge_probe.cpp.
class Bridge : public DatabaseTest {
 protected:
  Bridge() {
    for (const char* signature : {
             "probe_throw(kind text) RETURNS void",
             "probe_throw_inside_pg_call() RETURNS boolean",
             "probe_run(text) RETURNS void",
             "probe_run_in_arena(text) RETURNS void",
             "probe_run_as(regrole, text) RETURNS void",
             "probe_run_internally(text) RETURNS void",
             "probe_run_with_open(regclass, text) RETURNS void",
             "probe_catch(text) RETURNS text",
             "probe_catch_without_rollback(text) RETURNS text",
             "probe_run_in_subtransaction(text) RETURNS void",
             "probe_throw_inside_walker() RETURNS boolean",
             "probe_fail_in_destructor(regclass) RETURNS void",
             "probe_make_global() RETURNS void",
             "probe_spin() RETURNS void",
             "probe_catalog_value(text) RETURNS text",
             "probe_ddl(text) RETURNS void",
             "probe_length(int[]) RETURNS int",
             "probe_destructors_run() RETURNS int",
             "probe_origin() RETURNS int",
         }) {
      db.execute(sql("CREATE FUNCTION {} LANGUAGE c AS 'bridge_probe'", Sql::verbatim(signature)));
    }
  }

  std::string failure_of(const Sql& statement) { return parts_of(error_of(db, statement)); }
  int destructors_run() { return db.value<int>(sql("SELECT probe_destructors_run()")); }
};

TEST_F(Bridge, AnErrorReachesTheClientWithAllItsPartsAndItsPercentSigns) {
  EXPECT_EQ(failure_of(sql("SELECT probe_throw('error')")), "55006|100%s busy|Why %d.|Way %n.");
  EXPECT_EQ(failure_of(sql("SELECT probe_throw('bare')")), "55CL1|only a message||");
  EXPECT_EQ(destructors_run(), 2);
}

TEST_F(Bridge, AnyOtherExceptionBecomesAnErrorToo) {
  EXPECT_EQ(failure_of(sql("SELECT probe_throw('standard')")), "XX000|past the end||");
  EXPECT_EQ(failure_of(sql("SELECT probe_throw('memory')")), "53200|out of memory||");
  EXPECT_EQ(failure_of(sql("SELECT probe_throw('int')")), "XX000|unknown C++ exception||");
  EXPECT_EQ(destructors_run(), 3);
}

TEST_F(Bridge, AServerErrorCanBeCaughtInCppAfterARollback) {
  EXPECT_EQ(text_of(db, sql("SELECT probe_catch({})", kRaise)), "22012|what|Why.|Way.");
}

TEST_F(Bridge, AnOrdinaryCatchLetsAServerErrorPass) {
  EXPECT_EQ(failure_of(sql("SELECT probe_catch_without_rollback({})", kRaise)),
            "22012|what|Why.|Way.");
}

TEST_F(Bridge, ACancelPassesAnOrdinaryCatchAfterTheRollbackOfASubtransactionToo) {
  const Text cancel{"SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(60)"};
  EXPECT_EQ(error_of(db, sql("SELECT probe_catch({})", cancel)).state(), sqlstate::kCancelled);
}

TEST_F(Bridge, AnEmptyMessageStaysEmpty) {
  db.execute(sql(R"(
      CREATE FUNCTION message() RETURNS text LANGUAGE plpgsql AS $$
      BEGIN DO $do$ BEGIN RAISE ''; END $do$; EXCEPTION WHEN OTHERS THEN RETURN SQLERRM; END $$)"));
  EXPECT_TRUE(db.value<bool>(sql("SELECT message() IS NOT DISTINCT FROM ''")));
}

TEST_F(Bridge, AProcedureThatCommitsAndThenFailsKeepsBothOutcomes) {
  db.execute(sql(R"(
      CREATE TABLE t (id int);
      CREATE PROCEDURE inner_one() LANGUAGE plpgsql AS $$
      BEGIN INSERT INTO t VALUES (1); COMMIT; INSERT INTO t VALUES (2); RAISE 'late'; END $$)"));
  EXPECT_EQ(failure_of(sql("DO $$ BEGIN COMMIT; CALL inner_one(); END $$")), "P0001|late||");
  EXPECT_EQ(text_of(db, sql("TABLE t")), "1");
}

TEST_F(Bridge, AnExceptionDoesNotUnwindThroughTheServersWalker) {
  EXPECT_TRUE(db.value<bool>(sql("SELECT probe_throw_inside_walker()")));
}

TEST_F(Bridge, AnErrorInADestructorEndsOnlyItsSessionAndDestroysNoGlobal) {
  pq::Connection other = database.connect();
  const auto pid = other.value<int>(sql("SELECT pg_backend_pid(), probe_make_global()"));
  error_of(other, sql("SELECT probe_fail_in_destructor('pg_class')"));
  wait_until("the process is gone", [&] { return kill(pid, 0) != 0; });
  EXPECT_THAT(database.server().log(), testing::ContainsRegex("FATAL: .* is not owned by"));
  EXPECT_THAT(database.server().log(), testing::Not(HasSubstr("a global was destroyed")));
  EXPECT_EQ(destructors_run(), 0);
}

TEST_F(Bridge, AServerErrorUnwindsCppFramesAndArrivesUnchanged) {
  EXPECT_EQ(failure_of(sql("SELECT probe_run({})", kRaise)), "22012|what|Why.|Way.");
  EXPECT_EQ(destructors_run(), 1);
}

TEST_F(Bridge, AServerErrorOutlivesTheArenaInWhichItWasRaised) {
  EXPECT_EQ(failure_of(sql("SELECT probe_run_in_arena({})", kRaise)), "22012|what|Why.|Way.");
}

TEST_F(Bridge, AServerErrorKeepsItsObjectNamesAndEachContextLineOnce) {
  db.execute(sql(R"(
      CREATE TABLE t (id int CONSTRAINT positive CHECK (id > 0));
      CREATE FUNCTION diagnose(probe text, OUT name text, OUT context text) LANGUAGE plpgsql AS $$
      BEGIN
        EXECUTE format('SELECT %s(%L)', probe, 'INSERT INTO t VALUES (0)');
      EXCEPTION WHEN check_violation THEN
        GET STACKED DIAGNOSTICS name = CONSTRAINT_NAME, context = PG_EXCEPTION_CONTEXT;
      END $$)"));
  for (const char* probe : {"probe_run", "probe_run_in_subtransaction"}) {
    EXPECT_EQ(text_of(db, sql("SELECT name, regexp_count(context, 'EXECUTE') FROM diagnose({})",
                              Text{probe})),
              "positive|1");
  }
}

TEST_F(Bridge, AnErrorCrossesManyNestedGuards) {
  Sql statement = sql("SELECT probe_throw('error')");
  for (int depth = 0; depth < 7; ++depth) {
    statement = sql("SELECT probe_run({})", Text{statement.text()});
  }
  EXPECT_EQ(failure_of(statement), "55006|100%s busy|Why %d.|Way %n.");
  EXPECT_EQ(destructors_run(), 8);
}

TEST_F(Bridge, AnExceptionFromInsidePgCallRestoresTheServersHandler) {
  EXPECT_TRUE(db.value<bool>(sql("SELECT probe_throw_inside_pg_call()")));
}

TEST_F(Bridge, ManyErrorsLeaveNoMemoryBehind) {
  db.execute(sql(R"(DO $$ BEGIN
      FOR i IN 1..500 LOOP
        BEGIN PERFORM probe_run('SELECT 1/0'); EXCEPTION WHEN division_by_zero THEN NULL; END;
        PERFORM probe_catch('SELECT 1/0');
      END LOOP; END $$)"));
  EXPECT_EQ(destructors_run(), 500);
  EXPECT_EQ(
      text_of(db, sql("SELECT name FROM pg_backend_memory_contexts WHERE name ~ 'cleave error'")),
      "");
}

TEST_F(Bridge, ACancelledStatementUnwinds) {
  pq::Connection other = database.connect();
  db.send(sql("SELECT probe_spin()"));
  wait_until(other, sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity "
                        "WHERE application_name = 'spinning'"));
  EXPECT_EQ(error_of([&] { db.finish(); }).state(), sqlstate::kCancelled);
  EXPECT_EQ(destructors_run(), 1);
}

TEST_F(Bridge, ANullArgumentIsNamed) {
  EXPECT_EQ(failure_of(sql("SELECT probe_throw(NULL)")), "22004|kind must not be NULL||");
  EXPECT_EQ(failure_of(sql("SELECT probe_run(NULL)")), "22004|argument 1 must not be NULL||");
  EXPECT_EQ(error_of(db, sql("SELECT probe_length(ARRAY[1, NULL])")).state(),
            sqlstate::kNullNotAllowed);
  EXPECT_EQ(db.value<int>(sql("SELECT probe_length(ARRAY[1, 2, 3])")), 3);
}

TEST_F(Bridge, ActAsHasOnlyTheRightsOfTheRoleAndCannotLeaveIt) {
  db.execute(sql("CREATE ROLE guest; CREATE TABLE secret ()"));
  for (const char* statement :
       {"TABLE public.secret", "RESET ROLE", "RESET SESSION AUTHORIZATION"}) {
    EXPECT_EQ(error_of(db, sql("SELECT probe_run_as('guest', {})", Text{statement})).state(),
              sqlstate::kInsufficientPrivilege)
        << statement;
  }
}

TEST_F(Bridge, ActAsPutsBackTheRoleAndTheSettingsWithOrWithoutAnError) {
  db.execute(sql("CREATE ROLE guest; SET search_path = public; SET work_mem = '5MB'"));
  const Sql state =
      sql("SELECT current_user, current_setting('search_path'), current_setting('work_mem')");
  db.execute(sql("BEGIN; SELECT probe_run_as('guest', 'SET work_mem = 9000')"));
  EXPECT_EQ(text_of(db, state), "postgres|public|5MB");
  const Text failing{"SELECT probe_run_as('guest', 'SET work_mem = 9000; SELECT 1/0')"};
  EXPECT_THAT(text_of(db, sql("SELECT probe_catch({})", failing)), HasSubstr("22012"));
  EXPECT_EQ(text_of(db, state), "postgres|public|5MB");
}

TEST_F(Bridge, TheInternalOriginDoesNotLeakIntoTheNextStatementAfterAnError) {
  const Text raise_origin{"DO $$ BEGIN RAISE '%', probe_origin(); END $$"};
  EXPECT_EQ(error_of(db, sql("SELECT probe_run_internally({})", raise_origin)).message(), "65535");
  EXPECT_EQ(db.value<int>(sql("SELECT probe_origin()")), 0);
}

TEST_F(Bridge, AnOpenRelationIsReleasedWithOrWithoutAnError) {
  std::string warnings;
  db.on_notice([&](std::string_view message) { warnings += message; });
  db.execute(sql("BEGIN; CREATE TABLE t (); SELECT probe_run_with_open('t', 'SELECT 1')"));
  db.execute(sql("SELECT probe_catch({})", Text{"SELECT probe_run_with_open('t', 'SELECT 1/0')"}));
  // The server refuses to drop a table that is still open.
  db.execute(sql("DROP TABLE t; COMMIT"));
  EXPECT_EQ(warnings, "");
}

TEST_F(Bridge, TheCatalogSessionSeesCommitsThatTheCallersSnapshotDoesNot) {
  db.execute(sql("CREATE TABLE t (id int)"));
  db.execute(sql("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t"));
  database.connect().execute(sql("INSERT INTO t VALUES (1)"));
  EXPECT_EQ(
      text_of(db,
              sql("SELECT count(*), probe_catalog_value('SELECT count(*) FROM public.t') FROM t")),
      "0|1");
}

TEST_F(Bridge, TheCatalogSessionFindsNoUsersNames) {
  db.execute(sql("CREATE TABLE t (id int)"));
  EXPECT_EQ(error_of(db, sql("SELECT probe_catalog_value('TABLE t')")).state(),
            sqlstate::kUndefinedTable);
}

TEST_F(Bridge, InternalDdlFiresNoEventTrigger) {
  db.execute(sql(R"(
      CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
      CREATE EVENT TRIGGER refuse ON ddl_command_start EXECUTE FUNCTION refuse())"));
  EXPECT_EQ(error_of(db, sql("CREATE TABLE t ()")).message(), "no");
  db.execute(sql("SELECT probe_ddl('CREATE TABLE t ()')"));
  EXPECT_EQ(text_of(db, sql("SELECT to_regclass('t')")), "t");
}

}  // namespace
}  // namespace cleave::test
