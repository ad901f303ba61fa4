// DDL on the coordinator, compared with the same statements in a database without workers.

#include <gmock/gmock.h>

#include "extension/ddl/alike.h"
#include "support/cluster.h"
#include "support/process.h"
#include "support/results.h"
#include "support/sandbox.h"
#include "support/wait.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

// All that a copy of a table shares with the original. Expressions are left out, because a second
// reading may print them differently.
Sql shape_of(const Sql& relation) {
  return sql(R"(
      WITH t AS (SELECT * FROM pg_class WHERE oid = {})
      SELECT concat_ws(' ', relnamespace::regnamespace, relname, relowner::regrole, relreplident,
                       relrowsecurity) FROM t
      UNION ALL
      SELECT concat_ws(' ', row_number() OVER (ORDER BY attnum), attname,
                       format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull,
                       attgenerated, attstorage, attcompression, attstattarget, attacl)
      FROM t JOIN pg_attribute ON attrelid = t.oid WHERE attnum > 0 AND NOT attisdropped
      UNION ALL
      SELECT concat_ws(' ', conname, contype, condeferred,
                       -- Workers leave a check that calls a user's function to the coordinator.
                       convalidated OR EXISTS (SELECT FROM pg_depend WHERE objid = k.oid
                                               AND refclassid = 'pg_proc'::regclass))
      FROM t JOIN pg_constraint k ON conrelid = t.oid WHERE contype NOT IN ('f', 'n')
      UNION ALL
      SELECT concat_ws(' ', i.relname, indisunique, indisvalid, indisreplident, indnatts)
      FROM t JOIN pg_index ON indrelid = t.oid JOIN pg_class i ON i.oid = indexrelid
      UNION ALL
      SELECT concat_ws(' ', grantee::regrole, privilege_type) FROM t, aclexplode(relacl)
      WHERE grantee <> relowner
      UNION ALL
      SELECT unnest(reloptions) FROM t
      ORDER BY 1)",
             relation);
}

class Migrations : public ClusterTest {
 protected:
  void both(const std::string& statement) { expect_alike(plain, db, statement); }

  // Every stub and its table match their namesakes on the stub's worker.
  void expect_workers_to_agree() {
    for (const Row& row : db.query(sql(R"(
             SELECT DISTINCT node_id, (pg_identify_object('pg_class'::regclass, id, 0)).identity
             FROM cleave_internal.shard, unnest(ARRAY[relation, table_name]) id
             WHERE node_id <> 0 AND relation IS NOT NULL)"))) {
      const Sql shape = shape_of(sql("{}::regclass", Text{row.get<std::string>(1)}));
      ASSERT_EQ(text_of(row.get<int>(0) == 1 ? first : second, shape), text_of(db, shape));
    }
  }

  void migrate(std::initializer_list<const char*> statements, const char* rows = "t") {
    for (const char* statement : statements) {
      SCOPED_TRACE(statement);
      both(statement);
      expect_workers_to_agree();
      both(fmt::format("SELECT * FROM {} ORDER BY 1, 2", rows));
      if (HasFailure()) throw std::runtime_error("later migrations build on this one");
    }
  }

  void distribute(const char* table) {
    db.execute(sql("BEGIN; SELECT create_distributed_table({}, 'id', shard_count => 2); COMMIT",
                   Text{table}));
  }

  void create_t() {
    both(
        "CREATE TABLE t (id int PRIMARY KEY, n int, note text);"
        "INSERT INTO t SELECT g, g * 10, '2020-01-' || g FROM generate_series(1, 12) g");
    distribute("t");
  }

  std::string on_workers(const Sql& query) {
    return text_of(first, query) + "," + text_of(second, query);
  }

  Database oracle;
  pq::Connection plain = oracle.connect();
  pq::Connection first = worker(1);
  pq::Connection second = worker(2);
};

TEST_F(Migrations, ColumnsAndConstraintsReachEveryShard) {
  create_t();
  both("SET TimeZone = 'Asia/Tokyo'; SET DateStyle = German");
  both(
      "CREATE TABLE parent AS SELECT generate_series(0, 200) AS k; ALTER TABLE parent ADD UNIQUE "
      "(k)");
  migrate({
      "ALTER TABLE t ADD a date NOT NULL DEFAULT '3.2.2001', ADD b int, ALTER b SET DEFAULT 4",
      "ALTER TABLE t ADD c int NOT NULL -- fails",
      "ALTER TABLE t ADD g int GENERATED ALWAYS AS (id + 1) STORED, DROP b, ADD b text DEFAULT 'x'",
      "ALTER TABLE t ALTER g DROP EXPRESSION",
      "ALTER TABLE t RENAME a TO \"A day\"",
      "ALTER TABLE t ALTER note TYPE timestamptz USING note::timestamp, ALTER n TYPE bigint",
      "CREATE FUNCTION half(bigint) RETURNS int IMMUTABLE RETURN $1 / 2",
      "ALTER TABLE t ALTER n TYPE int USING half(n)",
      "ALTER TABLE t ADD CONSTRAINT big CHECK (n > 20) -- fails",
      "ALTER TABLE t ADD CONSTRAINT big CHECK (n > 20) NOT VALID, ALTER n SET NOT NULL",
      "ALTER TABLE t VALIDATE CONSTRAINT big -- fails",
      "ALTER TABLE t RENAME CONSTRAINT big TO large",
      "ALTER TABLE t DROP CONSTRAINT large, ADD CONSTRAINT large CHECK (n > 0) NOT VALID",
      "ALTER TABLE t VALIDATE CONSTRAINT large; UPDATE t SET n = 1 WHERE id < 4",
      "ALTER TABLE t ADD k int DEFAULT 201 REFERENCES parent (k) -- fails",
      "ALTER TABLE t ADD k int DEFAULT 7 REFERENCES parent (k)",
      "ALTER TABLE t ALTER k TYPE bigint USING k + 500 -- fails",
      "ALTER TABLE t ALTER k TYPE bigint USING k + id",
      "ALTER TABLE t ADD FOREIGN KEY (n) REFERENCES parent (k)",
      "BEGIN; ALTER TABLE t DROP n; SAVEPOINT s; ALTER TABLE t ADD z int; ROLLBACK TO s; ROLLBACK",
      "ALTER TABLE t ALTER n DROP NOT NULL, DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, k)",
  });

  db.execute(
      sql("ALTER TABLE t ADD s serial, ADD u uuid NOT NULL DEFAULT gen_random_uuid(),"
          " ADD at timestamptz DEFAULT now()"));
  EXPECT_EQ(text_of(db, sql("SELECT count(DISTINCT s), max(s), count(DISTINCT u),"
                            " count(DISTINCT at) FROM t")),
            "12|12|12|1");
  expect_workers_to_agree();
}

TEST_F(Migrations, IndexesStorageAndNamesReachEveryShard) {
  db.execute(sql("CREATE ROLE alice; CREATE ROLE bob"));
  create_t();
  migrate({
      "CREATE INDEX by_n ON t (n)",
      "ALTER INDEX by_n RENAME TO by_number; CREATE INDEX by_n ON t (n, note)",
      "ALTER TABLE t ALTER n TYPE numeric",
      "CREATE UNIQUE INDEX CONCURRENTLY one ON t (id, n)",
      "INSERT INTO t VALUES (1, 10) ON CONFLICT (id, n) DO UPDATE SET note = 'again'",
      "ALTER TABLE t ADD CONSTRAINT sole UNIQUE USING INDEX one",
  });
  // Only workers have parts of an index whose build failed there.
  both("CREATE INDEX CONCURRENTLY broken ON t ((1 / (n - 50))) -- fails");
  both("DELETE FROM t WHERE n = 50");
  migrate({
      "REINDEX INDEX CONCURRENTLY broken",
      "DROP INDEX CONCURRENTLY broken",
      "REINDEX TABLE CONCURRENTLY t",
      "REINDEX INDEX by_n",
      "ALTER TABLE t SET (fillfactor = 50), REPLICA IDENTITY USING INDEX t_pkey, CLUSTER ON by_n",
      "ALTER INDEX by_n SET (fillfactor = 60)",
      "CLUSTER t",
      "ALTER TABLE t RESET (fillfactor), REPLICA IDENTITY FULL, ENABLE ROW LEVEL SECURITY",
      "GRANT SELECT, UPDATE (n) ON t TO bob; ALTER TABLE t OWNER TO alice",
      "CREATE INDEX by_owner ON t ((n + 1))",
      "REASSIGN OWNED BY alice TO postgres; DROP OWNED BY bob",
      "VACUUM FULL t",
      "VACUUM (ANALYZE, PARALLEL 0)",
      "BEGIN; ANALYZE t; COMMIT",
  });
  EXPECT_EQ(on_workers(sql("SELECT bool_and(reltuples > 0) FROM pg_class"
                           " WHERE relname ~ '^t_\\d+$'")),
            "t,t");
  migrate({"ALTER TABLE t RENAME TO u; CREATE SCHEMA s; ALTER TABLE u SET SCHEMA s;"
           "ALTER SCHEMA s RENAME TO z",
           "CREATE INDEX ON z.u (note); INSERT INTO z.u VALUES (1) ON CONFLICT DO NOTHING"},
          "z.u");
  db.execute(sql("DROP SCHEMA z CASCADE; DROP ROLE bob"));
  EXPECT_EQ(on_workers(sql("SELECT to_regnamespace('z'), to_regrole('bob'),"
                           " (SELECT count(*) FROM cleave_internal.shard)")),
            "NULL|NULL|0,NULL|NULL|0");
}

TEST_F(Migrations, WorkersGetWhatATableNeedsAndItsLaterChanges) {
  db.execute(sql(R"(CREATE ROLE keeper LOGIN PASSWORD 'secret'; CREATE ROLE "Read ers";
                    CREATE ROLE smith)"));
  both(R"(
    CREATE SCHEMA "Shop"; CREATE SCHEMA kit AUTHORIZATION smith;
    GRANT USAGE ON SCHEMA "Shop", kit TO keeper;
    CREATE EXTENSION citext SCHEMA kit; CREATE EXTENSION pg_trgm;
    CREATE TYPE kit.mood AS ENUM ('sad', 'it''s ok', 'glad');
    CREATE COLLATION kit.exact (locale = 'C');
    CREATE TYPE kit.span AS RANGE (subtype = float8, subtype_diff = float8mi);
    CREATE FUNCTION kit.least_size() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 0';
    CREATE FUNCTION kit.fits(n int) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS $$
      BEGIN RETURN n >= kit.least_size(); END $$;
    CREATE FUNCTION kit.twice(int) RETURNS int IMMUTABLE RETURN $1 * 2;
    ALTER FUNCTION kit.fits OWNER TO smith;
    CREATE OPERATOR kit.@@@ (function = kit.twice, rightarg = int);
    CREATE DOMAIN kit.size AS int NOT NULL CHECK (kit.fits(VALUE));
    CREATE TYPE kit.pair AS (mood kit.mood, name text COLLATE kit.exact);
    CREATE TABLE address (street text, number int);
    CREATE TEXT SEARCH CONFIGURATION kit.words (COPY = english);
    CREATE TABLE "Shop".t (
      id int PRIMARY KEY, gone int, size kit.size DEFAULT 1, moods kit.mood[], pair kit.pair,
      spans kit.span_multirange, home address, mail kit.citext, n serial,
      note varchar(20) COLLATE kit.exact CHECK (note IN ('a', 'b')),
      double int GENERATED ALWAYS AS (OPERATOR(kit.@@@) id) STORED,
      UNIQUE (id, mail) DEFERRABLE INITIALLY DEFERRED);
    ALTER TABLE "Shop".t DROP gone, ADD CONSTRAINT old CHECK (id > 5) NOT VALID,
      ALTER note SET STORAGE EXTERNAL, ALTER note SET STATISTICS 7, ALTER mail SET COMPRESSION pglz,
      REPLICA IDENTITY USING INDEX t_pkey, ENABLE ROW LEVEL SECURITY, OWNER TO keeper;
    CREATE INDEX words ON "Shop".t USING gin (to_tsvector('kit.words', note)) WHERE id > 0;
    CREATE INDEX grams ON "Shop".t USING gin (note gin_trgm_ops) WITH (fastupdate = off);
    GRANT SELECT (id), INSERT ON "Shop".t TO "Read ers";
    INSERT INTO "Shop".t (id, size, moods, pair, spans, home, mail, note)
    SELECT g, g, '{sad}', '(glad,x)', '{[1,2]}', '(High,1)', 'A@b', 'a'
    FROM generate_series(6, 12) g)");
  distribute(R"("Shop".t)");
  EXPECT_EQ(on_workers(sql("SELECT rolcanlogin, rolpassword FROM pg_authid"
                           " WHERE rolname = 'keeper'")),
            "f|NULL,f|NULL");
  EXPECT_EQ(on_workers(sql(R"(SELECT has_schema_privilege('keeper', 'Shop', 'CREATE'))")), "f,f");
  migrate(
      {
          "ALTER TYPE kit.mood ADD VALUE 'calm' BEFORE 'glad'",
          "ALTER TYPE kit.mood RENAME VALUE 'sad' TO 'blue'",
          R"(UPDATE "Shop".t SET moods = moods || '{calm}' WHERE id > 8)",
          "ALTER TYPE kit.pair ADD ATTRIBUTE age int",
          "ALTER TYPE kit.pair RENAME ATTRIBUTE name TO nick",
          "ALTER TABLE address ADD town text, DROP number",
          R"(UPDATE "Shop".t SET pair.age = id, home.town = 'Bath' WHERE id < 10)",
          "ALTER DOMAIN kit.size ADD CONSTRAINT small CHECK (VALUE < 10) -- fails",
          "ALTER DOMAIN kit.size ADD CONSTRAINT small CHECK (VALUE < 99)",
          "ALTER DOMAIN kit.size RENAME CONSTRAINT small TO modest",
          "CREATE OR REPLACE FUNCTION kit.least_size() RETURNS int IMMUTABLE RETURN 3",
          "ALTER TYPE kit.mood RENAME TO humour; ALTER FUNCTION kit.twice RENAME TO doubled",
          "ALTER TYPE kit.pair SET SCHEMA public",
          "DROP TYPE kit.span CASCADE; DROP EXTENSION citext CASCADE",
      },
      R"("Shop".t)");
  db.execute(sql("ALTER ROLE smith RENAME TO wright"));
  EXPECT_EQ(
      on_workers(sql("SELECT kit.least_size(), kit.doubled(2), enum_range(NULL::kit.humour),"
                     " to_regtype('kit.span'), 'wright'::regrole")),
      R"(3|4|{blue,"it's ok",calm,glad}|NULL|wright,3|4|{blue,"it's ok",calm,glad}|NULL|wright)");
}

TEST_F(Migrations, PartitionsFollowTheirParentAndADumpRestoresOnOneServer) {
  both(
      "CREATE TABLE t (id int, day int, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);"
      "CREATE TABLE early PARTITION OF t FOR VALUES FROM (0) TO (10);"
      "INSERT INTO t SELECT g, g FROM generate_series(0, 9) g");
  distribute("t");
  migrate({
      "CREATE TABLE late PARTITION OF t FOR VALUES FROM (10) TO (20)",
      "INSERT INTO t SELECT g, g FROM generate_series(10, 19) g",
      "ALTER TABLE t ADD n int DEFAULT 5 CHECK (n > 0); CREATE INDEX ON t (n)",
      "ALTER TABLE t RENAME n TO m; ALTER TABLE t ALTER m TYPE text USING NULL -- fails",
      "ALTER TABLE t DETACH PARTITION early",
      "ALTER TABLE t ATTACH PARTITION early FOR VALUES FROM (0) TO (5) -- fails",
      "ALTER TABLE t ATTACH PARTITION early FOR VALUES FROM (0) TO (10)",
  });

  const Database restored;
  const std::string file = new_folder() / "dump.sql";
  output_of({"pg_dump", "--file", file, database.conninfo()});
  output_of({"psql", "--set=ON_ERROR_STOP=1", "--file", file, restored.conninfo()});
  pq::Connection copy = restored.connect();
  EXPECT_EQ(text_of(copy, sql("TABLE t ORDER BY 1")), text_of(plain, sql("TABLE t ORDER BY 1")));
  EXPECT_EQ(text_of(copy, sql("SELECT count(relation), max(node_id) FROM cleave_internal.shard")),
            "4|0");
}

TEST_F(Migrations, AnOrdinaryOwnerMigratesBesideJobsAndItsFunctionsGetNoOtherRights) {
  db.execute(sql("CREATE ROLE owner LOGIN; CREATE ROLE reader; CREATE SCHEMA AUTHORIZATION owner"));
  pq::Connection owner = cluster.connect("owner");
  owner.execute(sql(R"(
      CREATE FUNCTION same(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
        BEGIN ASSERT current_user = 'owner', current_user; RETURN n; END $$;
      CREATE DOMAIN whole AS int CHECK (same(VALUE) >= 0);
      CREATE TABLE a (id int PRIMARY KEY, n whole CHECK (n <> ALL ('{99}'::whole[])),
                      g int GENERATED ALWAYS AS (same(1)) STORED);
      CREATE INDEX ON a ((n + same(1)));
      INSERT INTO a SELECT g, g FROM generate_series(1, 9) g;
      CREATE TABLE b (LIKE a INCLUDING ALL))"));
  // Both jobs need the same role, schema, function and domain.
  const auto jobs = owner.values<JobId>(
      sql("SELECT create_distributed_table(name, 'id', colocate_with => 'none', shard_count => 2,"
          " wait => false, cutover => 'manual') FROM unnest(ARRAY['a', 'b']) name"));
  for (const JobId job : jobs) {
    ASSERT_EQ(text_of(owner, sql("SELECT cleave.wait({})", job)), "ready");
  }
  owner.execute(sql("GRANT SELECT ON a TO reader; ALTER TABLE b ENABLE ROW LEVEL SECURITY"));
  for (const JobId job : jobs)
    owner.execute(sql("SELECT cleave.cutover({}), cleave.wait({})", job, job));
  expect_workers_to_agree();

  // One shard here and one on a worker.
  db.execute(
      sql("SELECT cleave.move_shard(min(shard_id), 0) FROM cleave_internal.shard"
          " WHERE table_name = 'owner.a'::regclass"));
  for (const char* statement : {
           "ALTER TABLE a ADD m whole DEFAULT same(3), ADD s bigserial, ADD CHECK (same(id) > 0)",
           "ALTER TABLE a ALTER m TYPE bigint USING same(m) + id",
           "ALTER TABLE a DROP CONSTRAINT a_n_check; ALTER TABLE b DROP CONSTRAINT a_n_check",
           "ALTER DOMAIN whole ADD CHECK (same(VALUE) < 50)",
           "CREATE INDEX CONCURRENTLY ON a (same(id))",
           "REINDEX TABLE CONCURRENTLY a",
           "VACUUM (FULL, ANALYZE) a",
       }) {
    owner.execute(Sql::verbatim(statement));
    expect_workers_to_agree();
  }
  EXPECT_EQ(text_of(owner, sql("SELECT sum(m), count(DISTINCT s), max(s) FROM a")), "72|9|9");

  first.execute(sql("CREATE ROLE boss SUPERUSER"));
  second.execute(sql("CREATE ROLE boss SUPERUSER"));
  EXPECT_THAT(error_of(db, sql("CREATE ROLE boss; ALTER TABLE owner.a OWNER TO boss")).detail(),
              HasSubstr("not a superuser"));
}

TEST_F(Migrations, AConcurrentIndexBuildLetsWritersThrough) {
  create_t();
  // The build waits for this snapshot on the first worker.
  first.execute(sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT"));
  pq::Connection builder = cluster.connect();
  builder.send(sql("CREATE UNIQUE INDEX CONCURRENTLY one ON t (id, n)"));
  pq::Connection watcher = worker(1);
  wait_until(watcher, sql("SELECT count(*) > 0 FROM pg_stat_progress_create_index"
                          " WHERE phase = 'waiting for old snapshots'"));
  both("INSERT INTO t SELECT g, g FROM generate_series(10, 20) g ON CONFLICT DO NOTHING");
  first.execute(sql("COMMIT"));
  builder.finish();
  migrate({"UPDATE t SET n = 0"});
}

TEST_F(Migrations, EveryCopyOfAReferenceTableFollows) {
  plain.execute(sql("CREATE EXTENSION cleave"));
  both("CREATE TABLE t AS SELECT g AS id, g AS n FROM generate_series(1, 5) g");
  both("ALTER TABLE t ADD PRIMARY KEY (id)");
  db.execute(sql("SELECT create_reference_table('t')"));
  for (const char* statement : {
           "UPDATE t SET n = n + 1; ALTER TABLE t ADD note text NOT NULL DEFAULT 'x'",
           "ALTER TABLE t ALTER n TYPE text USING n * 2, SET (fillfactor = 50)",
           "CREATE UNIQUE INDEX CONCURRENTLY one ON t (n)",
           "ALTER TABLE t ADD CONSTRAINT sole UNIQUE USING INDEX one",
           "ALTER TABLE t RENAME note TO remark; INSERT INTO t VALUES (6, '6b')",
           "BEGIN; CLUSTER t USING sole; REINDEX TABLE t; COMMIT",
           "VACUUM FULL t",
           "ALTER TABLE t DROP n; DELETE FROM t WHERE id = 2",
       }) {
    both(statement);
    for (const Sql& query : {shape_of(sql("'t'::regclass")), sql("TABLE t ORDER BY id")}) {
      const std::string expected = text_of(plain, query);
      EXPECT_EQ(on_workers(query), fmt::format("{0},{0}", expected)) << statement;
    }
  }
  db.execute(sql("DROP TABLE t"));
  EXPECT_EQ(on_workers(sql("SELECT to_regclass('t')")), "NULL,NULL");
}

TEST_F(Migrations, WhatCannotReachTheWorkersIsRefused) {
  create_t();
  const Identifier shard{
      db.value<std::string>(sql("SELECT relation FROM cleave_internal.shard WHERE node_id = 1"))};
  const auto refuses = [](Session& session, const Sql& statement, const char* reason) {
    const Error error = error_of(session, statement);
    EXPECT_THAT(error.message() + error.detail(), HasSubstr(reason)) << statement.text();
  };
  refuses(db, sql("ALTER TABLE {} SET ACCESS METHOD heap", shard), "It is on node 1");
  refuses(db, sql("CREATE INDEX ON {} (n)", shard), "It is on node 1");
  refuses(db, sql("CREATE TABLE x () USING cleave_remote"), "stores no rows");
  refuses(db, sql("CREATE SEQUENCE s; ALTER TABLE t ADD CHECK (n < currval('s'))"),
          "sequence public.s, whose contents stay on the coordinator");
  for (const Sql& statement :
       {sql("ALTER TABLE t ADD x int"), sql("DROP TABLE t"), sql("DROP SCHEMA public CASCADE"),
        sql("GRANT ALL ON t TO PUBLIC"), sql("CREATE INDEX ON {} (n)", shard)}) {
    refuses(first, statement, "on a worker");
  }
  second.execute(sql("CREATE TYPE pair AS (b int, a int); CREATE TABLE taken ()"));
  db.execute(sql("CREATE TYPE pair AS (a int, b int); CREATE TABLE taken (id int)"));
  refuses(db, sql("ALTER TABLE t ADD p pair"), "is defined differently on node 2");
  refuses(db, sql("SELECT create_distributed_table('taken', 'id')"), "already has a table");
  expect_workers_to_agree();
}

}  // namespace
}  // namespace cleave::test
