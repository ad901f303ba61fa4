// What a copy must keep beside its rows, and what following must never pass over.

#include <gmock/gmock.h>

#include <csignal>

#include "support/database.h"
#include "tools/copier/copy_command.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class CopierFidelity : public testing::Test {
 protected:
  ~CopierFidelity() override { Program(command({"--task", "one", "--drop"})).finish(); }

  Command command(const Command& options) const {
    return copy_command(from.conninfo(), to.conninfo(), options);
  }
  Command following() const { return command({"--table", "t", "--task", "one", "--follow"}); }
  Command draining() const {
    return command({"--table", "t", "--task", "one", "--follow", "--drain"});
  }
  void expect_same_after(const Sql& changes) {
    source.execute(changes);
    EXPECT_TRUE(succeeds(Program(draining())));
    EXPECT_EQ(contents_of(target, "t"), contents_of(source, "t")) << changes.text();
  }
  void begin() {
    expect_same_after(sql(
        "CREATE TABLE t (id serial PRIMARY KEY, v text); INSERT INTO t (v) VALUES ('a'), ('b')"));
  }
  std::string refusal() const {
    const Outcome outcome = Program(draining()).finish();
    EXPECT_EQ(outcome.status, 1) << outcome.errors;
    return outcome.errors;
  }
  std::string slot() { return target.value<std::string>(sql("SELECT slot FROM cleave_copy.task")); }

  Database from;
  Database to;
  pq::Connection source = from.connect();
  pq::Connection target = to.connect();
};

TEST_F(CopierFidelity, StopsAtATargetThatWasRestored) {
  begin();
  target.execute(sql("CREATE TABLE backup AS TABLE cleave_copy.position"));
  expect_same_after(sql("INSERT INTO t (v) VALUES ('c')"));
  target.execute(
      sql("DELETE FROM t WHERE id = 3; UPDATE cleave_copy.position SET lsn = (SELECT lsn FROM "
          "backup)"));
  EXPECT_THAT(refusal(), HasSubstr("changes are lost"));
  target.execute(sql("UPDATE cleave_copy.position SET lsn = 'FFF/0'"));
  EXPECT_THAT(refusal(), HasSubstr("the source has lost changes"));
}

TEST_F(CopierFidelity, StopsAtASlotThatIsGoneOrWasMadeAgain) {
  begin();
  wait_until(source,
             sql("SELECT NOT active FROM pg_replication_slots WHERE slot_name = {}", Text{slot()}));
  source.execute(
      sql("SELECT pg_drop_replication_slot({}); INSERT INTO t (v) VALUES ('c')", Text{slot()}));
  EXPECT_THAT(refusal(), HasSubstr("is gone"));
  source.execute(sql("SELECT pg_create_logical_replication_slot({}, 'pgoutput')", Text{slot()}));
  EXPECT_THAT(refusal(), HasSubstr("changes are lost"));
}

TEST_F(CopierFidelity, StopsAtATableThatWasNotPublishedForATime) {
  begin();
  const Identifier publication{slot()};
  source.execute(
      sql("ALTER PUBLICATION {} DROP TABLE t; INSERT INTO t (v) VALUES ('c')", publication));
  source.execute(sql("ALTER PUBLICATION {} ADD TABLE t", publication));
  EXPECT_THAT(refusal(), HasSubstr("published anew"));
}

TEST_F(CopierFidelity, StopsAtAColumnThatIsAddedWhileItFollows) {
  begin();
  Program follower(following());
  source.execute(sql("INSERT INTO t (v) VALUES ('c')"));
  wait_until(target, sql("SELECT count(*) = 3 FROM t"));
  source.execute(sql("ALTER TABLE t ADD extra int DEFAULT 7"));
  const Outcome outcome = follower.finish();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.errors, HasSubstr("extra"));
}

TEST_F(CopierFidelity, StopsAtAPublicationThatLeftOutDeletesForATime) {
  begin();
  const Identifier publication{slot()};
  expect_same_after(sql("ALTER PUBLICATION {} OWNER TO pg_database_owner", publication));
  source.execute(sql("ALTER PUBLICATION {} SET (publish = 'insert'); DELETE FROM t", publication));
  source.execute(
      sql("ALTER PUBLICATION {} SET (publish = 'insert, update, delete, truncate')", publication));
  EXPECT_THAT(refusal(), HasSubstr("was altered"));
}

TEST_F(CopierFidelity, StopsAtARewriteThatKeepsTheTypes) {
  begin();
  source.execute(sql("ALTER TABLE t ALTER v SET NOT NULL"));
  expect_same_after(sql("VACUUM FULL t"));
  source.execute(sql("ALTER TABLE t ALTER v TYPE text USING upper(v)"));
  source.execute(sql("ALTER TABLE t ALTER v DROP NOT NULL"));
  for (int run = 0; run < 2; ++run) EXPECT_THAT(refusal(), HasSubstr("has rewritten"));
}

TEST_F(CopierFidelity, WaitsForTheTargetToRenameAValueOfAnEnumToo) {
  expect_same_after(
      sql("CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE t (id int PRIMARY KEY, v mood[]);"
          "INSERT INTO t VALUES (1, ARRAY['sad'::mood])"));
  expect_same_after(sql("ALTER TYPE mood ADD VALUE 'glad'"));
  const Sql rename = sql("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'");
  source.execute(rename);
  EXPECT_THAT(refusal(), HasSubstr("RENAME VALUE"));
  target.execute(rename);
  expect_same_after(sql("INSERT INTO t SELECT 2, v FROM t"));
}

TEST_F(CopierFidelity, TruncatesOnlyATargetWithoutOtherRows) {
  begin();
  expect_same_after(sql("INSERT INTO t (v) VALUES ('c'), ('d'); DELETE FROM t WHERE id = 1"));
  expect_same_after(sql("UPDATE t SET v = 'e'; TRUNCATE t; INSERT INTO t (v) VALUES ('f')"));
  target.execute(sql("INSERT INTO t VALUES (-1, 'of another source')"));
  source.execute(sql("TRUNCATE t; INSERT INTO t (v) VALUES ('g')"));
  EXPECT_THAT(refusal(), HasSubstr("cannot repeat a TRUNCATE"));
  EXPECT_EQ(text_of(target, sql("SELECT count(*) FROM t")), "2");
  target.execute(sql("TRUNCATE t"));
  expect_same_after(sql("SELECT"));
}

TEST_F(CopierFidelity, GoesOnWithATaskOfFormat1) {
  begin();
  target.execute(sql(R"(
      UPDATE cleave_copy.format SET version = 1; DROP TABLE cleave_copy.tally;
      DROP INDEX cleave_copy.chunk_task_id_table_number_idx;
      ALTER TABLE cleave_copy.task DROP began_in_utf8, DROP definitions;
      ALTER TABLE cleave_copy.target DROP counted, DROP membership, DROP column_numbers, DROP partitions;
      ALTER TABLE cleave_copy.position DROP bounds_slot; UPDATE cleave_copy.position SET lsn = '0/1';
      INSERT INTO t VALUES (-1, 'followed by the earlier version'))"));
  wait_until(target,
             sql("SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = current_database()"
                 " AND application_name = 'cleave copy'"));
  expect_same_after(sql("TRUNCATE t; INSERT INTO t (v) VALUES ('c')"));
  EXPECT_EQ(text_of(target, sql("TABLE cleave_copy.format")), "2");
}

TEST_F(CopierFidelity, KeepsSequencesAheadOfTheSources) {
  source.execute(sql(R"(
      CREATE SCHEMA other; CREATE SEQUENCE other.numbers; CREATE SEQUENCE late;
      CREATE SEQUENCE falling INCREMENT -1; CREATE SEQUENCE unused;
      CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
          number text DEFAULT 'N' || nextval('other.numbers'), down int DEFAULT nextval('falling'),
          bound_late int DEFAULT nextval('late'::text), kept int DEFAULT nextval('unused'));
      INSERT INTO t (kept) SELECT NULL FROM generate_series(1, 50); DELETE FROM t WHERE id > 2;
      ALTER SEQUENCE unused RESTART 70)"));
  const Sql next =
      sql("SELECT nextval('t_id_seq'), nextval('other.numbers'), nextval('falling'),"
          " nextval('late'), nextval('unused')");
  Program follower(following());
  wait_for_state(follower, target, "copied");
  EXPECT_EQ(text_of(target, next), "51|51|-51|51|70");
  source.execute(sql("SELECT setval('late', 500); INSERT INTO t DEFAULT VALUES"));
  wait_until(target, sql("SELECT count(*) = 3 FROM t"));
  EXPECT_EQ(text_of(target, sql("SELECT nextval('late')")), "502");
  source.execute(sql("SELECT setval('late', 1), setval('other.numbers', 900)"));
  wait_until(target, sql("SELECT last_value = 900 FROM other.numbers"));
  follower.signal(SIGTERM);
  EXPECT_TRUE(succeeds(std::move(follower)));
  EXPECT_EQ(text_of(target, sql("SELECT nextval('late')")), "503");
}

TEST_F(CopierFidelity, FollowsDeferrableKeysThatPassThroughEachOther) {
  target.execute(sql("CREATE TABLE t (place int PRIMARY KEY, v text)"));
  // More than one batch takes.
  expect_same_after(sql(R"(
      CREATE TABLE t (place int PRIMARY KEY DEFERRABLE, v text); ALTER TABLE t REPLICA IDENTITY FULL;
      INSERT INTO t SELECT n, n || repeat('x', 1500) FROM generate_series(1, 6000) n)"));
  expect_same_after(sql("UPDATE t SET place = 3 - place WHERE place < 3"));
  expect_same_after(sql("UPDATE t SET place = place + 1"));
}

TEST_F(CopierFidelity, FollowsAnIdentityIndexIntoANarrowerKey) {
  target.execute(sql("CREATE TABLE t (tenant int, id int PRIMARY KEY, email text, big text)"));
  expect_same_after(sql(R"(
      CREATE TABLE t (tenant int, id int, email text NOT NULL UNIQUE, big text, PRIMARY KEY (tenant, id));
      ALTER TABLE t REPLICA IDENTITY USING INDEX t_email_key, ALTER big SET STORAGE EXTERNAL;
      INSERT INTO t SELECT 1, n, n, repeat(n::text, 9000) FROM generate_series(1, 5) n)"));
  expect_same_after(sql(R"(
      UPDATE t SET tenant = 2; UPDATE t SET id = 9 WHERE id = 1; DELETE FROM t WHERE id = 2;
      UPDATE t SET email = 'new', id = 1 WHERE id = 3; UPDATE t SET email = '3' WHERE id = 4)"));
}

TEST_F(CopierFidelity, TrustsNoPrimaryKeyThatIsYoungerThanTheChanges) {
  expect_same_after(
      sql("CREATE TABLE t (id int, v text); ALTER TABLE t REPLICA IDENTITY FULL;"
          "INSERT INTO t VALUES (1, 'a'), (1, 'b')"));
  expect_same_after(sql("DELETE FROM t WHERE v = 'b'; ALTER TABLE t ADD PRIMARY KEY (id)"));
}

TEST_F(CopierFidelity, KeepsOperatorsThatDefinitionsDoNotName) {
  const Sql prelude = sql(R"(
      CREATE SCHEMA ext; CREATE EXTENSION citext SCHEMA ext; CREATE SCHEMA own;
      CREATE FUNCTION own.near(int, text) RETURNS bool IMMUTABLE RETURN $1 = length($2);
      CREATE OPERATOR own.= (FUNCTION = own.near, LEFTARG = int, RIGHTARG = text))");
  for (Session* end : {&source, &target}) end->execute(prelude);
  source.execute(sql(R"(
      SET search_path = public, ext, own;
      CREATE TABLE t (id int, state citext CHECK (state IS DISTINCT FROM 'lost'),
          open bool GENERATED ALWAYS AS (state IS NOT DISTINCT FROM 'open') STORED,
          CHECK (id IS DISTINCT FROM 'seventy'::text));
      CREATE UNIQUE INDEX ON t (id) WHERE state IS NOT DISTINCT FROM 'open';
      INSERT INTO t VALUES (1, 'OPEN'))"));
  ASSERT_TRUE(succeeds(Program(command({"--table", "t"}))));
  EXPECT_EQ(text_of(target, sql("TABLE t")), "1|OPEN|t");
  EXPECT_THAT(error_of(target, sql("INSERT INTO t VALUES (1, 'Open')")).message(),
              HasSubstr("duplicate"));
  for (const Sql& row : {sql("2, 'LOST'"), sql("7, ''")}) {
    EXPECT_THAT(error_of(target, sql("INSERT INTO t VALUES ({})", row)).message(),
                HasSubstr("check"));
  }
}

struct Encodings {
  const char* source;
  const char* target;
  // In hex, as each stores it.
  const char* stored;
  const char* expected;
};

TEST(CopierEncodings, KeepEveryByte) {
  const Server server;
  pq::Connection admin(server.address());
  int count = 0;
  // EUC_JP has two codes for some characters, and some that Unicode lacks.
  for (const Encodings& each :
       std::vector<Encodings>{{"SQL_ASCII", "SQL_ASCII", "e9ff80", "e9ff80"},
                              {"SQL_ASCII", "LATIN1", "c3a9e9", "c3a9e9"},
                              {"EUC_JP", "EUC_JP", "adf0f5a1", "adf0f5a1"},
                              {"LATIN1", "SQL_ASCII", "e9", "e9"},
                              {"LATIN1", "UTF8", "e9", "c3a9"}}) {
    SCOPED_TRACE(fmt::format("{} to {}", each.source, each.target));
    const auto create = [&](const char* encoding) {
      std::string name = fmt::format("d{}", ++count);
      admin.execute(sql("CREATE DATABASE {} TEMPLATE template0 LOCALE 'C' ENCODING {}",
                        Identifier{name}, Text{encoding}));
      return name;
    };
    const std::string from = create(each.source);
    const std::string to = create(each.target);
    pq::Connection source(server.address(from));
    pq::Connection target(server.address(to));
    const Sql value =
        sql("convert_from(decode({}, 'hex'), {})", Text{each.stored}, Text{each.source});
    source.execute(sql("SET client_encoding = UTF8"));
    source.execute(
        sql("CREATE TABLE é (k text PRIMARY KEY, n int);"
            "INSERT INTO é VALUES ({}, 1)",
            value));
    const Command drain = copy_command(server.conninfo(from), server.conninfo(to),
                                       {"--table", "é=t", "--follow", "--drain"});
    const Sql contents =
        sql("SELECT encode(convert_to(k, {}), 'hex'), n FROM t", Text{each.target});
    ASSERT_TRUE(succeeds(Program(drain)));
    EXPECT_EQ(text_of(target, contents), fmt::format("{}|1", each.expected));
    source.execute(sql("UPDATE é SET n = 2"));
    ASSERT_TRUE(succeeds(Program(drain)));
    EXPECT_EQ(text_of(target, contents), fmt::format("{}|2", each.expected));
  }
}

}  // namespace
}  // namespace cleave::test
