// What tests/cases/tables cannot show: where an expression runs, and what workers hold.

#include <gmock/gmock.h>

#include "extension/reshard/job_control.h"
#include "support/cluster.h"
#include "support/requirements.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Sameness : public ClusterTest {
 protected:
  Sameness() : ClusterTest({.workers = 1}) {}

  void distribute_t() {
    db.execute(sql("SELECT create_distributed_table('t', 'id', shard_count => 2)"));
  }

  // The text that the worker gets.
  std::string sent_for(const Sql& condition) {
    for (const std::string& line :
         db.values<std::string>(sql("EXPLAIN SELECT count(*) FROM t WHERE {}", condition))) {
      if (line.find("Remote Query:") != std::string::npos) return line;
    }
    throw std::logic_error("the table is not on a worker");
  }
};

TEST_F(Sameness, WorkersStillEvaluateWhatIsTheSameThere) {
  db.execute(sql(R"(
    CREATE EXTENSION citext; CREATE EXTENSION hstore;
    CREATE TEXT SEARCH CONFIGURATION indexed (COPY = english);
    CREATE TEXT SEARCH CONFIGURATION unused (COPY = english);
    CREATE TABLE t (id int, team citext, tags hstore, body text);
    CREATE INDEX ON t USING gin (to_tsvector('indexed', body)))"));
  distribute_t();
  EXPECT_THAT(sent_for(sql("team IS DISTINCT FROM 'red'")), HasSubstr("OPERATOR(public.=)"));
  EXPECT_THAT(sent_for(sql("to_tsvector('indexed', body) @@ 'a'")), HasSubstr("public.indexed"));
  EXPECT_THAT(sent_for(sql("to_tsvector('unused', body) @@ 'a'")), Not(HasSubstr("WHERE")));
  const Sql stock = sql("to_tsvector('german', body) @@ 'a'");
  const Sql member = sql("exist(tags, 'a')");
  const Sql built_in = sql("reverse(body) = 'a'");
  for (const Sql& each : {stock, member, built_in}) EXPECT_THAT(sent_for(each), HasSubstr("WHERE"));

  db.execute(
      sql("ALTER TEXT SEARCH DICTIONARY german_stem (StopWords);"
          "ALTER FUNCTION exist(hstore, text) SET work_mem = '1MB';"
          "REVOKE EXECUTE ON FUNCTION reverse(text) FROM PUBLIC"));
  for (const Sql& each : {stock, member, built_in})
    EXPECT_THAT(sent_for(each), Not(HasSubstr("WHERE")));
}

TEST_F(Sameness, AChangedMemberFollowsItsExtension) {
  db.execute(sql(R"(
    CREATE EXTENSION hstore VERSION '1.7'; CREATE SCHEMA moved;
    ALTER FUNCTION exist(hstore, text) STABLE;
    CREATE TABLE t (id int, tags hstore))"));
  distribute_t();
  db.execute(sql("ALTER EXTENSION hstore UPDATE"));
  db.execute(sql("ALTER EXTENSION hstore SET SCHEMA moved"));
  db.execute(sql("BEGIN; ALTER FUNCTION moved.defined STABLE; ROLLBACK"));
  pq::Connection there = worker(1);
  const Sql functions =
      sql("SELECT oid::regprocedure::text, provolatile FROM pg_proc"
          " WHERE pronamespace = 'moved'::regnamespace ORDER BY 1");
  EXPECT_EQ(text_of(there, functions), text_of(db, functions));
}

TEST_F(Sameness, ASettingThatAFunctionNamesIsSetWithoutRights) {
  db.execute(sql(R"(
    CREATE FUNCTION seen(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
      IF $1 = 2 THEN
        RAISE '% %', current_setting('plpgsql.variable_conflict'), current_setting('shop.mode');
      END IF;
      RETURN $1;
    END $$;
    CREATE TABLE t (id int); CREATE INDEX ON t (seen(id)))"));
  distribute_t();
  db.execute(sql("SET plpgsql.variable_conflict = use_column; SET shop.mode = test"));
  EXPECT_THAT(error_of(db, sql("INSERT INTO t VALUES (2)")).what(), HasSubstr("error test"));
}

// The index is as release 0.1 made it.
TEST_F(Sameness, RefreshMendsWhatWorkersHaveMissed) {
  db.execute(sql(R"(
    CREATE EXTENSION citext;
    CREATE TABLE t (id int, state citext);
    CREATE UNIQUE INDEX one_open ON t (id) WHERE state IS NOT DISTINCT FROM 'open';
    INSERT INTO t VALUES (1, 'OPEN'))"));
  distribute_t();
  pq::Connection there = worker(1);
  there.execute(sql(R"(
    CREATE TABLE lost (id int, state citext); SET search_path = '';
    CREATE INDEX ON public.lost (id) WHERE state IS NOT DISTINCT FROM 'open';
    UPDATE pg_index SET indpred = (SELECT indpred FROM pg_index WHERE indrelid = 'public.lost'::regclass)
    WHERE indisunique AND indpred IS NOT NULL AND indexrelid::regclass::text LIKE '%one_open%')"));

  db.execute(sql("SELECT cleave.refresh_workers()"));
  EXPECT_EQ(error_of(db, sql("INSERT INTO t VALUES (1, 'Open')")).state(), SqlState{"23505"});
  db.execute(
      sql("INSERT INTO t VALUES (2, 'Open') ON CONFLICT (id)"
          " WHERE state IS NOT DISTINCT FROM 'open' DO NOTHING"));
}

TEST_F(Sameness, WorkersFollowTheSitesSpatialReferenceSystems) {
  require_extension(db, "postgis");
  db.execute(sql(R"(
    CREATE EXTENSION postgis;
    UPDATE spatial_ref_sys SET auth_name = 'site', srtext = NULL,
      proj4text = '+proj=utm +zone=32 +ellps=WGS84 +towgs84=90,100,120 +units=m' WHERE srid = 32632;
    CREATE TABLE t (id int, spot geometry(Point, 4326));
    INSERT INTO t SELECT g, ST_Point(8 + g / 1000.0, 50, 4326) FROM generate_series(1, 20) g;
    CREATE TABLE plain AS TABLE t)"));
  distribute_t();
  const auto expect_alike = [&](int srid) {
    const auto sum_in = [&](const char* table) {
      return text_of(db, sql("SELECT sum(ST_X(ST_Transform(spot, {}))::numeric) FROM {}", srid,
                             Identifier{table}));
    };
    EXPECT_EQ(sum_in("t"), sum_in("plain"));
  };
  expect_alike(32632);
  EXPECT_THAT(sent_for(sql("ST_X(ST_Transform(spot, 32632)) > 0")), HasSubstr("st_transform"));

  db.execute(
      sql("BEGIN; INSERT INTO spatial_ref_sys (srid, proj4text)"
          " VALUES (990001, '+proj=utm +zone=31 +ellps=WGS84')"));
  expect_alike(990001);
  db.execute(sql("COMMIT"));

  pq::Connection there = worker(1);
  const Sql rows = sql("SELECT count(*), sum(hashtext(s::text)) FROM spatial_ref_sys s");
  for (const char* change :
       {"BEGIN; DELETE FROM spatial_ref_sys WHERE srid = 4326; ROLLBACK",
        "TRUNCATE spatial_ref_sys", R"(COPY spatial_ref_sys (srid) FROM PROGRAM 'echo 7')",
        R"(WITH w AS (UPDATE spatial_ref_sys SET srtext = E'a "b",\\ (c)''') SELECT)"}) {
    db.execute(Sql::verbatim(change));
    EXPECT_EQ(text_of(there, rows), text_of(db, rows)) << change;
  }
}

}  // namespace
}  // namespace cleave::test
