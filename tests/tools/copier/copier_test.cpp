#include <gmock/gmock.h>

#include <csignal>

#include "support/database.h"
#include "support/requirements.h"
#include "support/write_load.h"
#include "tools/copier/copy_command.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

// Two databases without the extension.
class Copier : public testing::Test {
 protected:
  Command command(const Command& options, const std::string& user = "postgres") const {
    return copy_command(from.conninfo(user), to.conninfo(), options);
  }

  std::string refusal(const Command& options, const std::string& user = "postgres") const {
    const Outcome outcome = Program(command(options, user)).finish();
    EXPECT_EQ(outcome.status, 1) << outcome.errors;
    return outcome.errors;
  }

  // A table with twins and no key. The target takes rows from 1500 on only while the gate is open.
  void create_gated_table() {
    source.execute(
        sql("CREATE TABLE t AS SELECT n / 2 AS n, repeat('x', 50) AS pad"
            " FROM generate_series(0, 5999) n"));
    target.execute(sql(R"(
        CREATE FUNCTION gate() RETURNS bool LANGUAGE sql
            AS 'SELECT pg_advisory_xact_lock_shared(1) IS NOT NULL';
        CREATE TABLE t (n int CHECK (n < 1500 OR gate()), pad text);
        SELECT pg_advisory_lock(1))"));
  }

  void wait_at_gate(int workers) {
    wait_until(target,
               sql("SELECT count(*) = {} FROM pg_stat_activity WHERE datname = current_database()"
                   " AND wait_event = 'advisory' AND query LIKE 'COPY%'",
                   workers));
  }

  // Leaves the task half done, with its snapshot lost.
  void kill_at_gate(const Command& options) {
    Program first(command(options));
    wait_at_gate(4);
    first.signal(SIGKILL);
    first.finish();
    target.execute(sql("SELECT pg_advisory_unlock(1)"));
    wait_until(target,
               sql("SELECT count(*) = 4 FROM cleave_copy.chunks WHERE state = 'abandoned'"));
    wait_until(source,
               sql("SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = current_database()"
                   " AND application_name = 'cleave copy'"));
  }

  const Command small_chunks{"--table", "t", "--chunk-size", "16"};
  const Command safely{"--table", "t", "--chunk-size", "16", "--safe-mode"};
  Database from;
  Database to;
  pq::Connection source = from.connect();
  pq::Connection target = to.connect();
};

TEST_F(Copier, CreatesMissingTablesLikeTheSourceAndRunsOnlyOnce) {
  source.execute(sql(R"(
      CREATE TABLE "odd = name" (id serial PRIMARY KEY, gone int, n int GENERATED ALWAYS AS IDENTITY,
          word text COLLATE "C" NOT NULL DEFAULT 'x' CHECK (word <> ''),
          twice int GENERATED ALWAYS AS (id * 2) STORED);
      ALTER TABLE "odd = name" DROP gone;
      CREATE UNIQUE INDEX lowered ON "odd = name" (lower(word)) WHERE id > 0;
      CREATE TYPE mood AS ENUM ('it''s', 'fine');
      CREATE TABLE child (parent int REFERENCES "odd = name" ON DELETE CASCADE, kind regtype, m mood[]);
      INSERT INTO "odd = name" (word) SELECT E'\t' || n FROM generate_series(1, 100) n;
      INSERT INTO child VALUES (7, 'int', '{fine}'))"));
  const Command both = command({"--table", R"("odd = name")", "child"});
  ASSERT_TRUE(succeeds(Program(both)));
  const auto schema_of = [](const Database& database) {
    return output_of(
        {"psql", "-X", database.conninfo(), "-c", R"(\d "odd = name")", "-c", R"(\d child)"});
  };
  EXPECT_EQ(schema_of(to), schema_of(from));
  ASSERT_TRUE(succeeds(Program(both)));
  EXPECT_EQ(contents_of(target, "odd = name"), contents_of(source, "odd = name"));
  EXPECT_EQ(text_of(target, sql("TABLE child")), "7|integer|{fine}");
  EXPECT_EQ(text_of(target, sql(R"(INSERT INTO "odd = name" DEFAULT VALUES RETURNING id, n)")),
            "101|101");
}

TEST_F(Copier, RefusesBeforeAnythingChanges) {
  source.execute(sql(R"(CREATE TABLE t AS SELECT 1 AS a, 2 AS b; CREATE TABLE good AS SELECT 1 AS a;
      CREATE ROLE copy_reader LOGIN; GRANT SELECT ON good TO copy_reader;
      ALTER TABLE good ENABLE ROW LEVEL SECURITY)"));
  target.execute(sql("CREATE TABLE t (a bigint, c int)"));
  EXPECT_THAT(
      refusal({"--table", "good", "t"}),
      HasSubstr(
          R"(Column "a" is integer in the source and bigint in the target. The target lacks column "b". The source lacks column "c".)"));
  EXPECT_THAT(refusal({"--table", "good"}, "copy_reader"), HasSubstr("row security"));
  EXPECT_THAT(refusal({"--table", "good", "--follow"}), HasSubstr("no replica identity"));
  EXPECT_THAT(refusal({"--table", "missing"}), HasSubstr("does not exist"));
  EXPECT_EQ(Program(command({"--table", "t", "--copy-fault-probability", "2"})).finish().status, 2);
  EXPECT_EQ(text_of(target, sql("SELECT to_regclass('good'), to_regnamespace('cleave_copy')")),
            "NULL|NULL");
}

TEST_F(Copier, AllowsForTheConstraintsOfPostgres18) {
  require_version(source, 18);
  source.execute(sql(R"(
      CREATE TABLE t (a int, b int GENERATED ALWAYS AS (a * 2) STORED);
      INSERT INTO t VALUES (1), (NULL);
      ALTER TABLE t REPLICA IDENTITY FULL, ADD NOT NULL a NOT VALID)"));
  EXPECT_THAT(refusal({"--table", "t", "--follow", "--drain"}),
              HasSubstr("has a generated column"));
  ASSERT_TRUE(succeeds(Program(command({"--table", "t"}))));
  EXPECT_EQ(contents_of(target, "t"), contents_of(source, "t"));
  EXPECT_THAT(error_of(target, sql("INSERT INTO t VALUES (NULL)")).message(),
              HasSubstr("not-null"));
}

TEST_F(Copier, RefusesWhatWouldLoseDoubleOrAlterRows) {
  source.execute(sql(R"(
      CREATE TABLE p (a int) PARTITION BY LIST (a); CREATE TABLE p1 PARTITION OF p DEFAULT;
      CREATE TYPE address AS (street text, city text); CREATE DOMAIN amount AS numeric(10, 4);
      CREATE TYPE mood AS ENUM ('calm');
      CREATE TABLE typed (a address, b amount[]); CREATE TABLE k AS SELECT 'calm'::mood)"));
  target.execute(sql(R"(
      CREATE UNLOGGED TABLE fleeting (a int); CREATE EXTENSION pgcrypto;
      CREATE TYPE address AS (city text, street text); CREATE DOMAIN amount AS numeric(10, 2);
      CREATE TABLE typed (a address, b amount[]))"));
  EXPECT_THAT(refusal({"--table", "p", "p1"}), HasSubstr("named twice"));
  EXPECT_THAT(refusal({"--table", "p=fleeting"}), HasSubstr("unlogged"));
  EXPECT_THAT(refusal({"--table", "typed"}),
              testing::AllOf(HasSubstr("1:city"), HasSubstr("numeric(10,2)")));
  ASSERT_TRUE(succeeds(Program(command({"--table", "k"}))));
  EXPECT_THAT(refusal({"--table", "k", "p"}), HasSubstr("has copied public.k already"));
  EXPECT_EQ(text_of(target, sql("TABLE k")), "calm");
}

TEST(CopierOnOwnServers, RidesOutACrashOfEitherEnd) {
  std::array<Server, 2> ends;
  ends[0].connect().execute(
      sql("CREATE TABLE t AS SELECT n / 2 AS n FROM generate_series(0, 19999) n"));
  ends[1].connect().execute(sql(R"(
      CREATE TABLE passes AS SELECT 2000 AS below;
      CREATE FUNCTION gate(n int) RETURNS bool LANGUAGE plpgsql AS $$ BEGIN
          WHILE n >= (TABLE public.passes) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN true;
      END $$;
      CREATE TABLE t (n int CHECK (gate(n))))"));
  Program copier(
      copy_command(ends[0].conninfo(), ends[1].conninfo(), {"--table", "t", "--chunk-size", "16"}));
  for (Server& victim : ends) {
    pq::Connection target = ends[1].connect();
    wait_until(target, sql("SELECT count(*) > (TABLE passes) FROM t"));
    victim.crash();
    victim.start();
    ends[1].connect().execute(sql("UPDATE passes SET below = below * 3"));
  }
  ASSERT_TRUE(succeeds(std::move(copier)));
  pq::Connection source = ends[0].connect();
  pq::Connection target = ends[1].connect();
  EXPECT_EQ(contents_of(target, "t"), contents_of(source, "t"));
}

TEST_F(Copier, FiresNoTriggersAndChecksNoForeignKeys) {
  source.execute(sql("CREATE TABLE t AS SELECT 1 AS a, 2 AS b"));
  target.execute(sql(R"(CREATE TABLE parent (id int PRIMARY KEY);
      CREATE TABLE t (b int, a int REFERENCES parent);
      CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
      CREATE TRIGGER spoil BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION spoil())"));
  ASSERT_TRUE(succeeds(Program(command({"--table", "t"}))));
  EXPECT_EQ(text_of(target, sql("SELECT a, b FROM t")), "1|2");
}

TEST_F(Copier, KeepsFinishedChunksOfASourceThatOnlyGrew) {
  create_gated_table();
  // A transaction that stays open makes the rows after it too young to be proved by their age.
  pq::Connection open = from.connect();
  open.execute(sql("BEGIN; SELECT pg_current_xact_id()"));
  source.execute(sql("CREATE TABLE young AS TABLE t; DROP TABLE t; ALTER TABLE young RENAME TO t"));
  kill_at_gate(safely);
  source.execute(sql("INSERT INTO t SELECT n, 'new' FROM generate_series(1, 900) n"));
  ASSERT_TRUE(succeeds(Program(command(safely))));
  EXPECT_EQ(contents_of(target, "t"), contents_of(source, "t"));
}

TEST_F(Copier, RefillsADirtyTableUnlessThatIsForbidden) {
  create_gated_table();
  // Makes room, so that the update below stays in its block and the counts give nothing away.
  source.execute(sql("DELETE FROM t WHERE n < 5"));
  source.execute(sql("VACUUM t"));
  kill_at_gate(small_chunks);
  source.execute(sql("UPDATE t SET pad = 'changed' WHERE n = 6"));
  const std::string before = contents_of(target, "t");
  EXPECT_THAT(refusal(safely), HasSubstr("--safe-mode forbids"));
  target.execute(sql("INSERT INTO t VALUES (-1)"));
  EXPECT_THAT(refusal(small_chunks), HasSubstr("rows of its own"));
  target.execute(sql("DELETE FROM t WHERE n = -1"));
  EXPECT_EQ(contents_of(target, "t"), before);
  ASSERT_TRUE(succeeds(Program(command(small_chunks))));
  EXPECT_EQ(contents_of(target, "t"), contents_of(source, "t"));
}

TEST_F(Copier, ProcessesShareTheirSeatsAndTheSnapshotOutlivesTheFirst) {
  create_gated_table();
  const std::string original = contents_of(source, "t");
  Command options = safely;
  options.insert(options.end(), {"--max-workers", "1"});
  Program first(command(options));
  wait_at_gate(1);
  source.execute(sql("UPDATE t SET n = -n"));
  options.back() = "3";
  Program second(command(options));
  // The first one's worker and two of the three that the second has.
  wait_at_gate(3);
  EXPECT_EQ(text_of(target, sql("SELECT count(*) FROM cleave_copy.chunks WHERE state = 'active'")),
            "3");
  first.signal(SIGKILL);
  first.finish();
  target.execute(sql("SELECT pg_advisory_unlock(1)"));
  ASSERT_TRUE(succeeds(std::move(second)));
  EXPECT_EQ(contents_of(target, "t"), original);
}

TEST_F(Copier, FollowsKeysTwinsAndLargeValues) {
  source.execute(sql(R"(
      CREATE TABLE keyed (a int, b text, u int UNIQUE, big text, PRIMARY KEY (a, b));
      CREATE TABLE twins (n numeric, doc json, big text); ALTER TABLE twins REPLICA IDENTITY FULL;
      CREATE TABLE whole (id serial PRIMARY KEY, n int); ALTER TABLE whole REPLICA IDENTITY FULL;
      ALTER TABLE keyed ALTER big SET STORAGE EXTERNAL; ALTER TABLE twins ALTER big SET STORAGE EXTERNAL;
      INSERT INTO keyed SELECT n, 'k', n, repeat(n::text, 9000) FROM generate_series(1, 4) n;
      INSERT INTO twins SELECT n, '[]', repeat('x', 9000) FROM unnest('{1.0, 1.0, 1.0, 1.00, NULL}'::numeric[]) n;
      INSERT INTO whole (n) VALUES (1), (2))"));
  const Command drain =
      command({"--table", "keyed", "twins", "whole", "--task", "one", "--follow", "--drain"});
  ASSERT_TRUE(succeeds(Program(drain)));
  source.execute(sql(R"(
      UPDATE keyed SET u = 0 WHERE a = 1; UPDATE keyed SET u = 1 WHERE a = 2;
      UPDATE keyed SET u = 2, a = 9 WHERE a = 1; DELETE FROM keyed WHERE a = 3;
      INSERT INTO keyed VALUES (5, E'\\N\t''\n', NULL, '');
      DELETE FROM twins WHERE ctid = '(0,1)'; UPDATE twins SET n = 2 WHERE n IS NULL OR n::text = '1.00';
      TRUNCATE whole; INSERT INTO whole (n) VALUES (3), (4); UPDATE whole SET n = 5 WHERE n = 4)"));
  ASSERT_TRUE(succeeds(Program(drain)));
  for (const char* table : {"keyed", "twins", "whole"}) {
    EXPECT_EQ(contents_of(target, table), contents_of(source, table)) << table;
  }
  EXPECT_EQ(text_of(target, sql("SELECT nextval('whole_id_seq')")), "5");
  source.execute(sql("DROP TABLE whole; CREATE TABLE whole (id int PRIMARY KEY, n int)"));
  EXPECT_THAT(Program(drain).finish().errors, HasSubstr("no longer the table that was copied"));
  for (Session* end : {&source, &target}) end->execute(sql("ALTER TABLE keyed ADD more int"));
  EXPECT_THAT(Program(drain).finish().errors, HasSubstr("began with other columns"));
  ASSERT_TRUE(succeeds(Program(command({"--task", "one", "--drop"}))));
  EXPECT_EQ(
      text_of(source, sql("SELECT slot_name FROM pg_replication_slots WHERE database ="
                          " current_database() UNION ALL SELECT pubname FROM pg_publication")),
      "");
}

}  // namespace
}  // namespace cleave::test
