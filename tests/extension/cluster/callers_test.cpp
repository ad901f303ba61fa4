// A role has on workers the rights that it has on a plain server, and no others.

#include <gmock/gmock.h>

#include "support/cluster.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

std::string outcome_with_detail(Session& session, const Sql& statement) {
  try {
    return text_of(session, statement);
  } catch (const Error& error) {
    return fmt::format("{} {}", error.state().text(), error.detail());
  }
}

// The two databases are on one server, so they have the same roles.
class Callers : public ClusterTest {
 protected:
  Callers() : ClusterTest({.workers = 1}) {}

  void both(const Sql& statement) {
    plain.execute(statement);
    db.execute(statement);
  }

  void create_table() {
    both(sql(R"(
        CREATE TABLE t (tenant int, secret text DEFAULT 'SECRET', n int NOT NULL CHECK (n < 100),
                        UNIQUE (tenant, secret, n));
        INSERT INTO t VALUES (1, 'SECRET', 1), (1, 'SECRET', 2))"));
    distribute_table("t");
  }

  void distribute_table(const std::string& table) {
    db.execute(sql("BEGIN; SELECT create_distributed_table({}, 'tenant', shard_count => 2); COMMIT",
                   Text{table}));
  }

  std::string same(const std::string& role, const Sql& statement) {
    const auto outcome = [&](Session& session, const char* routing) {
      session.execute(sql("BEGIN; SET LOCAL cleave.enable_routing = {}; SET LOCAL ROLE {}",
                          Text{routing}, Identifier{role}));
      std::string result = outcome_with_detail(session, statement);
      session.execute(sql("ROLLBACK"));
      return result;
    };
    std::string expected = outcome(plain, "on");
    for (const char* routing : {"on", "off"}) {
      EXPECT_EQ(outcome(db, routing), expected)
          << role << ", routing " << routing << ": " << statement.text();
    }
    return expected;
  }

  // Returns whether the role is shown the key.
  bool same_errors(const std::string& role) {
    for (const Sql& statement : {sql("UPDATE t SET n = 100"), sql("UPDATE t SET n = NULL"),
                                 sql("INSERT INTO t (tenant, n) VALUES (1, 1)"),
                                 sql("INSERT INTO t (tenant, n) VALUES (1, 100)"),
                                 sql("INSERT INTO t (tenant, n) VALUES (1, 3), (1, 3)"),
                                 sql("INSERT INTO t (tenant) VALUES (1)")}) {
      same(role, statement);
    }
    const std::string duplicate = same(role, sql("UPDATE t SET n = 1"));
    EXPECT_THAT(duplicate, testing::StartsWith("23505")) << role;
    return duplicate.find("SECRET") != std::string::npos;
  }

  std::string roles_on_worker() {
    pq::Connection admin = worker(1);
    return text_of(admin, sql("SELECT rolname, rolcanlogin OR rolsuper OR rolcreaterole OR"
                              " rolcreatedb OR rolreplication FROM pg_roles"
                              " WHERE oid >= 16384 ORDER BY 1"));
  }

  Database oracle;
  pq::Connection plain = oracle.connect();
};

TEST_F(Callers, SeeInErrorsWhatAPlainTableShowsThem) {
  create_table();
  db.execute(sql(R"(
      CREATE ROLE readers; CREATE ROLE team IN ROLE readers; CREATE ROLE columns; CREATE ROLE some_columns;
      CREATE ROLE admins CREATEROLE;
      CREATE ROLE anyone; CREATE ROLE nested IN ROLE team; CREATE ROLE aloof NOINHERIT IN ROLE readers;
      CREATE ROLE auditor IN ROLE pg_read_all_data; CREATE ROLE by_column IN ROLE columns;
      CREATE ROLE partly IN ROLE some_columns; CREATE ROLE admin IN ROLE admins;
      CREATE ROLE "Boss's" SUPERUSER; CREATE ROLE heir IN ROLE postgres)"));
  both(sql(R"(
      GRANT INSERT (tenant, n), UPDATE (n) ON t TO PUBLIC; GRANT SELECT ON t TO readers, admins;
      GRANT SELECT (tenant, secret, n) ON t TO columns; GRANT SELECT (tenant, n) ON t TO some_columns)"));
  for (const char* role : {"anyone", "aloof", "partly"}) EXPECT_FALSE(same_errors(role)) << role;
  for (const char* role : {"nested", "auditor", "by_column", "admin", "Boss's", "heir"}) {
    EXPECT_TRUE(same_errors(role)) << role;
  }
}

TEST_F(Callers, SeeNoValuesWhileRowSecurityAppliesToThem) {
  db.execute(sql("CREATE ROLE keeper; CREATE ROLE anyone; CREATE ROLE exempt BYPASSRLS"));
  create_table();
  both(
      sql("ALTER TABLE t OWNER TO keeper, ENABLE ROW LEVEL SECURITY; GRANT ALL ON t TO PUBLIC;"
          " CREATE POLICY few ON t USING (n IS DISTINCT FROM 7);"
          " INSERT INTO t VALUES (1, 'HIDDEN', 7)"));
  EXPECT_FALSE(same_errors("anyone"));
  for (const char* role : {"keeper", "exempt"}) EXPECT_TRUE(same_errors(role)) << role;
  for (const Sql& statement : {sql("SELECT count(*) FROM t WHERE 10 / (n - 7) < 0"),
                               sql("UPDATE t SET n = n WHERE tenant = 1 AND 10 / (n - 7) < 0"),
                               sql("SELECT max(secret) FROM t WHERE tenant = 1 AND n = 7")}) {
    same("anyone", statement);
  }
  db.execute(sql("ALTER ROLE exempt NOBYPASSRLS"));
  EXPECT_FALSE(same_errors("exempt"));
  both(sql("ALTER TABLE t FORCE ROW LEVEL SECURITY"));
  EXPECT_FALSE(same_errors("keeper"));
}

TEST_F(Callers, SeeNoMoreThroughAViewOrWithoutAGrant) {
  db.execute(sql("CREATE ROLE anyone"));
  create_table();
  both(
      sql("CREATE VIEW v WITH (security_barrier) AS SELECT tenant, n FROM t WHERE n <> 2;"
          " GRANT ALL ON v TO PUBLIC; GRANT SELECT (tenant) ON t TO PUBLIC"));
  for (const Sql& statement :
       {sql("SELECT n FROM v WHERE tenant = 1 AND 10 / (n - 2) < 0"), sql("UPDATE v SET n = 2"),
        sql("UPDATE v SET n = 100 WHERE tenant = 1"), sql("INSERT INTO v VALUES (1, 100)"),
        sql("DELETE FROM v WHERE 10 / (n - 2) < 0 RETURNING n"), sql("SELECT count(*) FROM t"),
        sql("SELECT n FROM t WHERE tenant = 1"), sql("SELECT sum(n) FROM t"),
        sql("SELECT tenant FROM t WHERE tenant = 1 FOR UPDATE"),
        sql("DELETE FROM t WHERE tenant = 1"), sql("EXPLAIN SELECT n FROM t WHERE tenant = 1")}) {
    same("anyone", statement);
  }
}

TEST_F(Callers, FollowTheirMembershipsWithinASession) {
  db.execute(sql("CREATE ROLE readers; CREATE ROLE member"));
  create_table();
  both(sql("GRANT INSERT, UPDATE ON t TO PUBLIC; GRANT SELECT ON t TO readers"));
  for (const char* group : {"readers", "pg_read_all_data"}) {
    EXPECT_FALSE(same_errors("member"));
    plain.execute(sql("GRANT {} TO member", Identifier{group}));
    EXPECT_TRUE(same_errors("member"));
    plain.execute(sql("REVOKE {} FROM member", Identifier{group}));
  }
  EXPECT_FALSE(same_errors("member"));
}

TEST_F(Callers, RunATablesFunctionsAsThemselves) {
  db.execute(sql("CREATE ROLE crew; CREATE ROLE member IN ROLE crew; CREATE ROLE anyone"));
  both(sql(R"(
      CREATE FUNCTION who(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
      BEGIN
          IF n = 0 THEN RAISE 'stop' USING DETAIL = current_user; END IF;
          RETURN n;
      END $$;
      CREATE TABLE t (tenant int, n int); CREATE INDEX ON t (who(n)); GRANT ALL ON t TO PUBLIC)"));
  distribute_table("t");
  for (const std::string role : {"member", "anyone"}) {
    EXPECT_EQ(same(role, sql("INSERT INTO t VALUES (1, 0)")), "P0001 " + role);
  }
  both(sql("REVOKE ALL ON FUNCTION who FROM PUBLIC; GRANT ALL ON FUNCTION who TO crew"));
  EXPECT_EQ(same("member", sql("INSERT INTO t VALUES (1, 1) RETURNING n")), "1");
  EXPECT_EQ(same("anyone", sql("INSERT INTO t VALUES (1, 1)")), "42501 ");
  EXPECT_EQ(roles_on_worker(), "anyone|f\ncrew|f\nmember|f");
}

TEST_F(Callers, CannotCallOnAWorkerWhatIsRevokedHere) {
  db.execute(sql("CREATE ROLE anyone"));
  create_table();
  both(
      sql("GRANT ALL ON t TO PUBLIC;"
          " REVOKE ALL ON FUNCTION md5(text), max(int), int4mul FROM PUBLIC"));
  for (const Sql& statement :
       {sql("SELECT count(*) FROM t WHERE tenant = 1 AND md5(secret) > ''"),
        sql("SELECT max(n) FROM t"), sql("UPDATE t SET n = n * 5 WHERE tenant = 1")}) {
    EXPECT_EQ(same("anyone", statement), "42501 ");
  }
}

TEST_F(Callers, AreCreatedOnAWorkerWithoutMakingTheirTransactionWrite) {
  create_table();
  db.execute(sql("CREATE ROLE auditor LOGIN CREATEDB IN ROLE pg_read_all_data"));
  pq::Connection first = cluster.connect("auditor");
  pq::Connection second = cluster.connect("auditor");
  for (pq::Connection* reader : {&first, &second}) {
    reader->send(sql("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t"));
  }
  for (pq::Connection* reader : {&first, &second}) EXPECT_EQ(text_of(reader->finish()), "2");
  EXPECT_EQ(roles_on_worker(), "auditor|f");
  first.execute(sql("COMMIT"));

  // The session recovers if the worker loses the role.
  second.execute(sql("COMMIT"));
  worker(1).execute(sql("DROP ROLE auditor"));
  EXPECT_EQ(error_of(first, sql("TABLE t")).state(), sqlstate::kUndefinedObject);
  EXPECT_EQ(text_of(first, sql("SELECT count(*) FROM t")), "2");
}

TEST_F(Callers, ThatATransactionHasMadeAreOnWorkersOnlyIfItCommits) {
  create_table();
  const Sql count = sql("SELECT count(*) FROM t");
  db.execute(sql("BEGIN; CREATE ROLE novice IN ROLE pg_read_all_data; SET ROLE novice"));
  db.execute(sql("SAVEPOINT s"));
  EXPECT_EQ(text_of(db, count), "2");
  db.execute(sql("ROLLBACK TO s"));
  EXPECT_EQ(text_of(db, count), "2");
  db.execute(sql("ROLLBACK"));
  EXPECT_EQ(roles_on_worker(), "");

  // The grant makes the role on the worker, where no other connection sees it yet.
  db.execute(sql("CREATE ROLE novice IN ROLE pg_read_all_data"));
  db.execute(sql("BEGIN; GRANT UPDATE ON t TO novice; SET ROLE novice"));
  EXPECT_EQ(text_of(db, count), "2");
  db.execute(sql("COMMIT"));
  EXPECT_EQ(roles_on_worker(), "novice|f");
  EXPECT_THAT(error_of(db, sql("UPDATE t SET n = 1")).detail(), HasSubstr("SECRET"));
  db.execute(sql("RESET ROLE"));
}

TEST_F(Callers, DoNotGetTheRightsOfANamesakeOnAWorker) {
  create_table();
  db.execute(sql("GRANT SELECT ON t TO PUBLIC"));
  int number = 0;
  for (const Sql& rights : {sql("SUPERUSER"), sql("LOGIN REPLICATION"), sql("LOGIN BYPASSRLS"),
                            sql("IN ROLE pg_read_server_files"), sql("LOGIN IN ROLE postgres")}) {
    const Identifier role{fmt::format("twin{}", ++number)};
    worker(1).execute(sql("CREATE ROLE {} {}", role, rights));
    db.execute(sql("CREATE ROLE {} LOGIN", role));
    pq::Connection twin = cluster.connect(role.name);
    const Error error = error_of(twin, sql("TABLE t"));
    EXPECT_EQ(error.state(), sqlstate::kInsufficientPrivilege) << rights.text();
    EXPECT_THAT(error.detail(), HasSubstr("only there"));
  }
  db.execute(sql("CREATE TABLE own (tenant int); ALTER TABLE own OWNER TO twin4"));
  EXPECT_THAT(error_of([&] { distribute_table("own"); }).detail(), HasSubstr("only there"));
}

TEST_F(Callers, GiveNothingToANamesakeThatCanLogInOnAWorker) {
  create_table();
  worker(1).execute(sql("CREATE ROLE local_group; CREATE ROLE twin LOGIN IN ROLE local_group"));
  db.execute(sql("CREATE ROLE twin LOGIN BYPASSRLS IN ROLE pg_read_all_data, postgres"));
  pq::Connection twin = cluster.connect("twin");
  EXPECT_EQ(text_of(twin, sql("SELECT count(*) FROM t")), "2");
  pq::Connection admin = worker(1);
  EXPECT_EQ(text_of(admin, sql("SELECT rolbypassrls, roleid::regrole FROM pg_roles r"
                               " JOIN pg_auth_members ON member = r.oid WHERE rolname = 'twin'")),
            "f|local_group");
}

}  // namespace
}  // namespace cleave::test
