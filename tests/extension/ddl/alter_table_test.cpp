// DDL on a table with local or remote shards, and what event triggers see of it, compared with the
// same statements on a plain table.

#include <gmock/gmock.h>

#include "extension/ddl/alike.h"
#include "support/cluster.h"
#include "support/results.h"

namespace cleave::test {
namespace {

class AlterTable : public ClusterTest, public testing::WithParamInterface<int> {
 protected:
  AlterTable() : ClusterTest({.workers = GetParam()}) {}

  void both(const std::string& statement) { expect_alike(plain, db, statement); }

  // Each starts from the same table.
  void each(std::initializer_list<const char*> statements,
            const char* result = "TABLE t ORDER BY 1") {
    for (const std::string_view statement : statements) {
      SCOPED_TRACE(statement);
      both("BEGIN");
      both(std::string{statement});
      if (!statement.ends_with("-- fails")) both(result);
      both("ROLLBACK");
    }
  }

  void distribute(const char* table, const char* key = "id") {
    db.execute(
        sql("BEGIN; SELECT create_distributed_table({}, {}, shard_count => 2,"
            " colocate_with => 'none'); COMMIT",
            Text{table}, Text{key}));
  }

  void create_t() {
    both(R"(CREATE TABLE t (gone int, id int PRIMARY KEY, a int NOT NULL CHECK (a > 0), b int,
                            note text, at timestamptz, doc jsonb);
            ALTER TABLE t DROP gone; CREATE INDEX by_b ON t (b);
            INSERT INTO t SELECT g, g, g * 10, 'The \cats ' || g, '2024-03-10 20:00+00', '1'
            FROM generate_series(1, 8) g)");
    distribute("t");
  }

  SqlState refusal_of(const char* statement) {
    return error_of(db, Sql::verbatim(statement)).state();
  }

  Database oracle;
  pq::Connection plain = oracle.connect();
};

INSTANTIATE_TEST_SUITE_P(Workers, AlterTable, testing::Values(0, 2));

TEST_P(AlterTable, ExpressionsMayNameTheTable) {
  create_t();
  each({
      "ALTER TABLE t ADD CHECK (t.a > 0 AND public.t.b > 0)",
      "ALTER TABLE t ADD CHECK (t.a > 1) -- fails",
      "ALTER TABLE t ADD CHECK (t.missing > 1) -- fails",
      "ALTER TABLE t ADD CHECK (other.a > 1) -- fails",
      "ALTER TABLE t ADD CHECK (ROW(t.*) IS NOT NULL)",
      "ALTER TABLE t ADD t int DEFAULT 1 CHECK (t.t < t.b), ADD CHECK (t > 0)",
      "ALTER TABLE t ADD g int GENERATED ALWAYS AS (public.t.a * 2) STORED",
      "ALTER TABLE t ADD g text GENERATED ALWAYS AS (t::text) STORED -- fails",
      "ALTER TABLE t ALTER a TYPE bigint USING t.a + public.t.b",
      "ALTER TABLE t ALTER doc TYPE jsonb USING to_jsonb(t)",
      "ALTER TABLE t ALTER note TYPE text USING ROW(t.*)::text",
      "ALTER TABLE t ALTER note TYPE text USING (t).a",
      "ALTER TABLE t ALTER b TYPE int USING (tableoid = 't'::regclass::oid)::int",
      "CREATE INDEX ON t ((t.a + 1)) WHERE public.t.b > 0",
  });
  for (const char* statement : {"ALTER TABLE t ADD CHECK (t IS NOT NULL)",
                                "ALTER TABLE t ADD g oid GENERATED ALWAYS AS (tableoid) STORED"}) {
    EXPECT_EQ(refusal_of(statement), sqlstate::kNotSupported);
  }
}

TEST_P(AlterTable, ActionsRunInTheServersOrder) {
  create_t();
  each(
      {
          "ALTER TABLE t ALTER a TYPE numeric USING a + b / 100.0, DROP b",
          "ALTER TABLE t DROP a, ADD a text DEFAULT 'new', ALTER b TYPE bigint USING a",
          "ALTER TABLE t ALTER a TYPE int USING b, ALTER b TYPE int USING a",
          "ALTER TABLE t ALTER a TYPE text USING NULL, ALTER a DROP NOT NULL, DROP CONSTRAINT "
          "t_a_check",
          "ALTER TABLE t ADD g bigint GENERATED ALWAYS AS (b + 1) STORED, ALTER b TYPE bigint "
          "USING -b",
          "ALTER TABLE t ADD g int GENERATED ALWAYS AS (b + 1) STORED;"
          "ALTER TABLE t DROP g, ALTER b TYPE bigint USING g",
          "ALTER TABLE t ADD c int, ALTER b TYPE bigint USING c -- fails",
          "ALTER TABLE t ADD CHECK (b < 0), ALTER b TYPE int USING -b, ALTER b SET NOT NULL",
          "ALTER TABLE t ALTER note TYPE varchar(3) -- fails",
          "ALTER TABLE t CLUSTER ON by_b; ALTER TABLE t ALTER b TYPE bigint",
          "ALTER TABLE t CLUSTER ON by_b, ALTER b TYPE text, SET (fillfactor = 50)",
          "CREATE UNIQUE INDEX u ON t (id, a); ALTER TABLE t REPLICA IDENTITY USING INDEX u;"
          "ALTER TABLE t ALTER a TYPE bigint",
          "CREATE UNIQUE INDEX u ON t (id, b); ALTER TABLE t DROP CONSTRAINT t_pkey,"
          " ADD CONSTRAINT k PRIMARY KEY USING INDEX u, REPLICA IDENTITY USING INDEX k, CLUSTER ON "
          "k",
      },
      "SELECT *, (SELECT array_agg(DISTINCT concat(indisclustered, indisreplident, indnatts))"
      " FROM pg_index JOIN pg_class c ON c.oid = indrelid WHERE relkind = 'r'"
      " AND relname ~ '^t(_\\d+)?$') FROM t ORDER BY 1");
  each({"ALTER TABLE t ADD s serial, ALTER s SET DEFAULT 0"}, "SELECT s FROM t ORDER BY 1");
}

TEST_P(AlterTable, ValuesFollowTheSessionsSettingsAndObjects) {
  create_t();
  both(R"(CREATE TEXT SEARCH CONFIGURATION mine (COPY = english); CREATE TABLE other ();
          CREATE TYPE size AS ENUM ('small', 'large');
          CREATE FUNCTION size_of(int) RETURNS size IMMUTABLE
            RETURN CASE WHEN $1 > 40 THEN 'large'::size ELSE 'small' END;
          CREATE CAST (int AS size) WITH FUNCTION size_of AS ASSIGNMENT)");
  both(R"(SET default_text_search_config = 'public.mine'; SET DateStyle = SQL, DMY;
          SET TimeZone = 'Asia/Tokyo'; SET IntervalStyle = sql_standard;
          SET extra_float_digits = -3; SET standard_conforming_strings = off)");
  each({
      "ALTER TABLE t ALTER b TYPE bigint",
      "ALTER TABLE t ALTER b TYPE size",
      "ALTER TABLE t ALTER note TYPE tsvector USING to_tsvector(note)",
      R"(ALTER TABLE t ALTER note TYPE text USING replace(note, E'\\', '/'))",
      "ALTER TABLE t ALTER at TYPE text",
      ("SET LOCAL bytea_output = escape; ALTER TABLE t ALTER note TYPE text USING 'a'::bytea || "
       "int4send(a)"),
      "ALTER TABLE t ALTER b TYPE text USING b / 7::float8",
      "ALTER TABLE t ALTER at TYPE date",
      "CREATE TYPE holder AS (r regclass); ALTER TABLE t ADD h holder DEFAULT ROW('other')",
      "ALTER TABLE t ALTER at TYPE timestamptz USING least(at, '2024-03-02') + '-1 2:00'",
      "ALTER TABLE t ALTER b TYPE numeric USING (0.1234567890123456::float8 * b)::numeric",
      "ALTER TABLE t ADD g timestamptz GENERATED ALWAYS AS (least(at, '2024-03-02')) STORED",
      "ALTER TABLE t ADD d date DEFAULT '3/2/2001', ADD i interval DEFAULT '-1 2:00'",
      "ALTER TABLE t ADD r regclass DEFAULT 'other', ADD c regconfig[] DEFAULT '{mine}'",
  });
}

TEST_P(AlterTable, ValuesMayComeFromWhatOnlyTheCoordinatorHas) {
  create_t();
  both(R"(CREATE TABLE rate AS SELECT 3 AS factor; CREATE DOMAIN code AS varchar(4) NOT NULL;
          CREATE FUNCTION priced(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN $1 * (SELECT factor FROM rate); END';
          CREATE TABLE shared AS TABLE t; SET my.suffix = '!')");
  db.execute(sql("SELECT create_reference_table('shared')"));
  each({
      "ALTER TABLE t ALTER a TYPE bigint USING priced(b), DROP b",
      "ALTER TABLE t ALTER a TYPE int USING priced(a) - 3 -- fails",
      "ALTER TABLE t ALTER note TYPE code USING id || current_setting('my.suffix'),"
      " ALTER b TYPE int[] USING CASE WHEN id > 4 AND random() < 2 THEN ARRAY[b] END, DROP doc",
      "ALTER TABLE t ALTER note TYPE code USING note || current_setting('my.suffix') -- fails",
      "ALTER TABLE t ALTER note TYPE text USING repeat(md5(priced(a)::text), 9000)",
      "ALTER TABLE t ADD r regclass DEFAULT 'rate'; ALTER TABLE t ALTER r TYPE text",
      "ALTER TABLE t ADD c int DEFAULT 1 + 0 * random(), ADD g int GENERATED ALWAYS AS (a + c) "
      "STORED",
  });
  both("ALTER TABLE t ALTER b TYPE bigint USING priced(b)");
  both("ALTER TABLE shared ALTER b TYPE bigint USING priced(b), ADD c int DEFAULT 1");
  for (int node = 0; node <= GetParam(); ++node) {
    pq::Connection copy = worker(node);
    EXPECT_EQ(text_of(copy, sql("SELECT sum(b), sum(c), (SELECT count(*) FROM"
                                " cleave_internal.computed) FROM shared")),
              "1080|8|0");
  }
}

TEST_P(AlterTable, ChangesOfATypeCascade) {
  both(R"(CREATE TYPE address AS (street text, fax text);
          CREATE DOMAIN faxed AS address CHECK ((VALUE).fax <> '');
          CREATE DOMAIN five AS int DEFAULT 5;
          CREATE TABLE t (id int, home address CHECK ((home).fax <> ''), work faxed);
          CREATE INDEX ON t (((home).fax));
          INSERT INTO t SELECT g, '(a,b)', '(c,d)' FROM generate_series(1, 8) g;
          CREATE TYPE shape AS (id int, n int, m int); CREATE TABLE typed OF shape;
          INSERT INTO typed SELECT g, g, g FROM generate_series(1, 8) g)");
  distribute("t");
  distribute("typed");
  each({"ALTER TYPE address DROP ATTRIBUTE fax -- fails",
        "ALTER TYPE address DROP ATTRIBUTE fax CASCADE",
        "ALTER TYPE address DROP ATTRIBUTE fax CASCADE, ADD ATTRIBUTE fax int",
        "ALTER TYPE address RENAME ATTRIBUTE fax TO phone CASCADE", "DROP DOMAIN faxed CASCADE"});
  each({"ALTER TYPE shape ALTER ATTRIBUTE n TYPE numeric(5, 2) CASCADE",
        "ALTER TYPE shape DROP ATTRIBUTE m CASCADE, ADD ATTRIBUTE k five CASCADE"},
       "TABLE typed ORDER BY 1");
}

TEST_P(AlterTable, ACascadeTakesTheDistributionColumnAndLeavesTheRows) {
  both(R"(CREATE SCHEMA kit; CREATE COLLATION kit.exact (locale = 'C');
          CREATE DOMAIN kit.code AS text; CREATE TYPE pair AS (x int, y int);
          CREATE TABLE t (n int, id kit.code COLLATE kit.exact PRIMARY KEY);
          INSERT INTO t SELECT g, g FROM generate_series(1, 8) g;
          CREATE TABLE kit.inside (id kit.code); CREATE TABLE paired (id pair))");
  for (const char* table : {"t", "kit.inside", "paired"}) distribute(table);
  each({"DROP DOMAIN kit.code -- fails", "DROP DOMAIN kit.code CASCADE",
        "DROP COLLATION kit.exact CASCADE", "DROP SCHEMA kit CASCADE"});
  // Either would change the hash of every key.
  EXPECT_EQ(refusal_of("ALTER TYPE pair ADD ATTRIBUTE z int"), sqlstate::kNotSupported);
  EXPECT_EQ(refusal_of("ALTER TYPE pair DROP ATTRIBUTE y"), sqlstate::kNotSupported);
  both("DROP SCHEMA kit CASCADE");
  both("TABLE t ORDER BY 1");
}

TEST_P(AlterTable, NobodyDropsAShardWithoutItsTable) {
  db.execute(sql("CREATE ROLE landlord LOGIN; ALTER SCHEMA public OWNER TO landlord"));
  create_t();
  const Identifier shard{
      db.value<std::string>(sql("SELECT min(shard_name::text) FROM cleave.shards"))};
  pq::Connection landlord = cluster.connect("landlord");
  EXPECT_EQ(error_of(landlord, sql("DROP TABLE public.{}", shard)).state(),
            sqlstate::kDependentObjects);
  db.execute(sql("SET check_function_bodies = off; SET row_security = off"));
  EXPECT_EQ(error_of(db, sql("DROP TABLE {}", shard)).state(), sqlstate::kDependentObjects);
  EXPECT_EQ(error_of(db, sql("ALTER TABLE ONLY public.{} REPLICA IDENTITY NOTHING", shard)).state(),
            sqlstate::kWrongObjectType);
  db.execute(sql("CREATE EXTENSION citext; ALTER EXTENSION citext ADD TABLE {}", shard));
  EXPECT_EQ(refusal_of("DROP EXTENSION citext"), sqlstate::kDependentObjects);
  db.execute(sql("ALTER EXTENSION citext DROP TABLE {}; DROP TABLE public.{}", shard, shard));
  both("TABLE t ORDER BY 1");
}

TEST_P(AlterTable, EventTriggersSeeTheTableOnceItIsChanged) {
  create_t();
  both(R"(
      CREATE TABLE audit (n serial, what text); CREATE SCHEMA elsewhere;
      CREATE TABLE child (id int REFERENCES t);
      CREATE FUNCTION audit() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
      SET search_path = public, elsewhere AS $$ BEGIN
        INSERT INTO audit (what) VALUES (tg_event || ' ' || tg_tag);
        IF tg_event = 'ddl_command_end' THEN
          INSERT INTO audit (what) SELECT concat_ws(' ', command_tag, object_type, object_identity)
            FROM pg_event_trigger_ddl_commands();
          IF to_regclass('t') IS NOT NULL THEN
            EXECUTE 'INSERT INTO audit (what) SELECT max(t::text) FROM t';
          END IF;
        ELSIF tg_event = 'sql_drop' THEN
          INSERT INTO audit (what) SELECT concat_ws(' ', object_type, object_identity, original)
            FROM pg_event_trigger_dropped_objects() WHERE object_identity !~ 'pg_toast|RI_'
            ORDER BY 1;
        ELSIF tg_event = 'table_rewrite' THEN
          INSERT INTO audit (what) VALUES (concat(pg_event_trigger_table_rewrite_oid()::regclass,
                                                  pg_event_trigger_table_rewrite_reason()));
        END IF;
      END $$;
      CREATE EVENT TRIGGER a ON ddl_command_start EXECUTE FUNCTION audit();
      CREATE EVENT TRIGGER b ON table_rewrite EXECUTE FUNCTION audit();
      CREATE EVENT TRIGGER c ON table_rewrite EXECUTE FUNCTION audit();
      CREATE EVENT TRIGGER d ON sql_drop EXECUTE FUNCTION audit();
      CREATE EVENT TRIGGER e ON ddl_command_end EXECUTE FUNCTION audit();
      CREATE EVENT TRIGGER f ON ddl_command_end EXECUTE FUNCTION audit())");
  for (const char* statement : {
           "ALTER TABLE t SET (autovacuum_enabled = off)",
           "ALTER TABLE t CLUSTER ON by_b, SET LOGGED",
           "ALTER TABLE t RESET (autovacuum_enabled), ADD c int DEFAULT 7",
           "ALTER INDEX by_b SET (fillfactor = 60)",
           "ALTER TABLE t ALTER b TYPE bigint USING b + 1",
           "ALTER TABLE t ALTER b TYPE int USING 1 / (b - b) -- fails",
           "CREATE UNIQUE INDEX CONCURRENTLY u ON t (id, a)",
           "ALTER TABLE t ADD CONSTRAINT sole UNIQUE USING INDEX u",
           "ALTER TABLE t RENAME c TO d",
           "ALTER TABLE t DROP d, DROP CONSTRAINT sole, DROP CONSTRAINT t_a_check",
           "DROP INDEX by_b",
           "GRANT SELECT ON t TO PUBLIC",
           "ALTER TABLE t SET SCHEMA elsewhere",
           "DROP TABLE elsewhere.t CASCADE",
       }) {
    SCOPED_TRACE(statement);
    both("TRUNCATE audit");
    both(statement);
    both("SELECT what FROM audit ORDER BY n");
  }
}

TEST_P(AlterTable, AnEventTriggerMayAlterTheTableAgain) {
  create_t();
  both(R"(CREATE FUNCTION stamp() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
            IF NOT EXISTS (SELECT FROM pg_attribute WHERE attname = 'stamp') THEN
              ALTER TABLE t ADD stamp int DEFAULT 3; UPDATE t SET stamp = c + id;
            END IF; END $$;
          CREATE EVENT TRIGGER stamp ON ddl_command_end EXECUTE FUNCTION stamp())");
  each({"ALTER TABLE t ADD c int DEFAULT 7"});
}

}  // namespace
}  // namespace cleave::test
