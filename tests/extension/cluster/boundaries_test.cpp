// What a role owns on the coordinator gives it nothing else on a worker.

#include <gmock/gmock.h>

#include "support/cluster.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class Boundaries : public ClusterTest {
 protected:
  Boundaries() : ClusterTest({.workers = 1}) {
    db.execute(
        sql("CREATE ROLE app LOGIN; GRANT CREATE ON SCHEMA public TO app;"
            " GRANT CREATE ON DATABASE {} TO app",
            Identifier{database.name()}));
  }

  static Sql distributing(const char* table) {
    return sql("SELECT create_distributed_table({}, 'id', shard_count => 1)", Text{table});
  }
};

TEST_F(Boundaries, AWorkersOwnFunctionOrSchemaIsNotTakenOver) {
  pq::Connection there = worker(1);
  there.execute(sql(R"(CREATE FUNCTION f(int) RETURNS int IMMUTABLE RETURN 7;
                       CREATE SCHEMA s; CREATE TABLE s.own (); CREATE SCHEMA vacant)"));
  pq::Connection app = cluster.connect("app");
  app.execute(sql(R"(CREATE FUNCTION f(int) RETURNS int IMMUTABLE RETURN 1;
                     CREATE TABLE a (id int CHECK (f(id) = 1));
                     CREATE SCHEMA s; CREATE TABLE s.b (id int);
                     CREATE SCHEMA vacant; CREATE TABLE vacant.c (id int))"));
  EXPECT_THAT(error_of(app, distributing("a")).message(), HasSubstr("already has a function"));
  EXPECT_THAT(error_of(app, distributing("s.b")).message(), HasSubstr("already has a schema"));
  app.execute(distributing("vacant.c"));
  EXPECT_THAT(error_of(app, sql("ALTER TABLE vacant.c ADD CHECK (f(id) = 1)")).message(),
              HasSubstr("already has a function"));
  EXPECT_EQ(text_of(there, sql("SELECT f(1), has_schema_privilege('app', 's', 'USAGE')")), "7|f");

  there.execute(sql("ALTER FUNCTION f OWNER TO app"));
  app.execute(distributing("a"));
  app.execute(sql("INSERT INTO a VALUES (1)"));
}

TEST_F(Boundaries, AnOwnersFunctionCannotEnterAClosedSchemaDuringDdl) {
  db.execute(sql(R"(
      CREATE SCHEMA closed; CREATE TABLE closed.t (id int))"));
  db.execute(distributing("closed.t"));
  pq::Connection app = cluster.connect("app");
  app.execute(sql(R"(
      CREATE FUNCTION stays_out(int) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS $$
      BEGIN ASSERT NOT has_schema_privilege('closed', 'USAGE'); RETURN true; END $$;
      CREATE TABLE a AS SELECT 1 AS id, 1 AS n; CREATE INDEX ON a (stays_out(id)))"));
  app.execute(distributing("a"));
  app.execute(sql(R"(CREATE INDEX ON a (id, stays_out(id)); ALTER TABLE a ADD CHECK (stays_out(id));
                     ALTER TABLE a ALTER n TYPE bigint USING stays_out(n + length('closed.'))::int)"));
}

TEST_F(Boundaries, ADefinitionMayNameASchemaThatItsOwnerCannotUse) {
  db.execute(sql(R"(
      CREATE SCHEMA closed; CREATE FUNCTION closed.twice(int) RETURNS int IMMUTABLE RETURN 2 * $1;
      CREATE SCHEMA shut; CREATE TYPE shut.mood AS ENUM ('calm');
      CREATE TABLE a (id int, n int, m shut.mood[]); INSERT INTO a VALUES (1, 1);
      ALTER TABLE a OWNER TO app)"));
  db.execute(distributing("a"));
  db.execute(sql("ALTER TABLE a ALTER n TYPE bigint USING closed.twice(n)"));
  db.execute(
      sql("CREATE INDEX ON a (closed.twice(id)); ALTER TABLE a ADD CHECK (closed.twice(id) > 0)"));
  EXPECT_EQ(text_of(db, sql("SELECT n FROM a")), "2");
}

TEST_F(Boundaries, GrantsToTheDatabasesOwnerFollowTheCoordinatorsOwner) {
  db.execute(sql(R"(
      CREATE ROLE heir LOGIN;
      CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
      REVOKE ALL ON FUNCTION f FROM PUBLIC; GRANT ALL ON FUNCTION f TO pg_database_owner;
      CREATE TABLE t (id int CHECK (f(id) = 1));
      CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1);
      GRANT INSERT ON t, u TO PUBLIC; GRANT SELECT ON u TO pg_database_owner)"));
  db.execute(distributing("t"));
  db.execute(distributing("u"));
  pq::Connection app = cluster.connect("app");
  pq::Connection heir = cluster.connect("heir");
  const auto expect_owner = [&](const char* name, Session& owner, Session& other) {
    db.execute(sql("ALTER DATABASE {} OWNER TO {}", Identifier{database.name()}, Identifier{name}));
    EXPECT_EQ(error_of(other, sql("INSERT INTO u VALUES (1)")).detail(), "");
    EXPECT_THAT(error_of(owner, sql("INSERT INTO u VALUES (1)")).detail(), HasSubstr("(id)=(1)"));
    owner.execute(sql("INSERT INTO t VALUES (1)"));
  };
  expect_owner("app", app, heir);
  expect_owner("heir", heir, app);
}

}  // namespace
}  // namespace cleave::test
