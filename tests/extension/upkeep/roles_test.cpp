// Changes to roles, from a database that has no cleave and from one that has.

#include <gmock/gmock.h>

#include "extension/upkeep/servers.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class RoleChanges : public ServersTest {
 protected:
  RoleChanges() {
    db.execute(sql(R"(CREATE ROLE readers; CREATE ROLE ann LOGIN; CREATE ROLE bob LOGIN;
                      GRANT SELECT ON t, plain TO readers, ann; GRANT INSERT ON t TO bob)"));
  }

  // Each role's name, attributes and groups.
  std::string roles_on(int server) {
    return on(server, sql(R"(
        SELECT string_agg(concat_ws(':', rolname, CASE WHEN NOT rolinherit THEN 'noinherit' END,
                   CASE WHEN rolbypassrls THEN 'bypassrls' END, CASE WHEN rolsuper THEN 'super' END,
                   (SELECT string_agg(DISTINCT roleid::regrole::text, ',') FROM pg_auth_members
                    WHERE member = r.oid)), ' ' ORDER BY rolname)
        FROM pg_roles r WHERE oid >= 16384)"));
  }

  void expect_everywhere(const std::string& roles) {
    for (const int server : {0, 1, 2}) EXPECT_EQ(roles_on(server), roles) << "server " << server;
  }

  pq::Connection db = head().connect("shop");
};

TEST_F(RoleChanges, TwoRolesTradeNamesAndKeepTheirRights) {
  // The same worker, for another database and by another address.
  create_cluster("other", head(), {2});
  head().connect("other").execute(sql("SELECT cleave.update_node(1, {}, {})",
                                      Text{servers[2].address().at("host")}, servers[2].port()));
  const Sql trade = sql(R"(ALTER ROLE ann RENAME TO "a'$$"; ALTER ROLE bob RENAME TO ann;
                           ALTER ROLE "a'$$" RENAME TO bob)");
  const auto expect_reader = [&](const std::string& role) {
    EXPECT_EQ(contents_of("shop", role), "shop|20");
    for (const int worker : {1, 2}) {
      pq::Connection there = servers.at(worker).connect("shop");
      EXPECT_EQ(text_of(there, sql("SELECT rolname FROM pg_roles WHERE rolname IN ('ann', 'bob')"
                                   " AND has_table_privilege(oid, 't', 'SELECT')")),
                role);
    }
  };
  for (pq::Connection* session : {&admin, &db}) {
    session->execute(sql("BEGIN; {}; ROLLBACK", trade));
    session->execute(sql("BEGIN; SAVEPOINT s; {}; ROLLBACK TO s; COMMIT", trade));
    expect_reader("ann");
    session->execute(trade);
    expect_reader("bob");
    session->execute(sql("BEGIN ISOLATION LEVEL SERIALIZABLE; {}; COMMIT", trade));
    expect_reader("ann");
  }
  db.execute(sql(R"(CREATE ROLE cy; GRANT SELECT ON t TO cy; ALTER ROLE cy RENAME TO di;
                    GRANT UPDATE ON t TO di)"));
  expect_everywhere("ann bob di readers");
}

TEST_F(RoleChanges, MembershipsAndAttributesTravelAndLoginsDoNot) {
  admin.execute(sql(R"(GRANT readers TO bob; CREATE ROLE staff IN ROLE readers ROLE ann;
                       ALTER ROLE ann NOINHERIT BYPASSRLS PASSWORD 'sesame')"));
  expect_everywhere("ann:noinherit:bypassrls:staff bob:readers readers staff:readers");
  EXPECT_EQ(contents_of("shop", "bob"), "shop|20");
  admin.execute(sql(R"(ALTER GROUP readers DROP USER bob; REVOKE staff FROM ann;
                       ALTER ROLE ann INHERIT NOBYPASSRLS)"));
  expect_everywhere("ann bob readers staff:readers");

  admin.execute(sql("ALTER ROLE bob SUPERUSER CREATEROLE; GRANT pg_read_server_files TO ann"));
  EXPECT_EQ(roles_on(1), "ann bob readers staff:readers");
  EXPECT_EQ(on(1, sql("SELECT count(*) FROM pg_authid WHERE oid >= 16384"
                      " AND (rolcanlogin OR rolcreaterole OR rolpassword IS NOT NULL)")),
            "0");
  on(1, sql("ALTER ROLE bob SUPERUSER"));
  admin.execute(sql("ALTER ROLE bob NOSUPERUSER; REVOKE pg_read_server_files FROM ann"));
  expect_everywhere("ann bob readers staff:readers");
}

TEST_F(RoleChanges, ARoleThatIsMadeAgainHasNothingOfTheOldOnes) {
  admin.execute(sql("GRANT readers TO bob"));
  db.execute(sql(R"(CREATE SCHEMA s; GRANT USAGE ON SCHEMA s TO bob; CREATE TABLE s.u (id int);
                    SELECT create_distributed_table('s.u', 'id', shard_count => 2))"));
  db.execute(sql("DROP OWNED BY bob"));
  admin.execute(sql("DROP ROLE bob; CREATE ROLE bob LOGIN"));
  db.execute(sql("GRANT INSERT ON t TO bob"));
  wait_for_errands();
  expect_everywhere("ann bob readers");
  pq::Connection there = servers[1].connect("shop");
  EXPECT_EQ(text_of(there, sql("SELECT has_schema_privilege('bob', 's', 'USAGE')")), "f");
  // Other DDL still copes with the record of the role that is gone.
  db.execute(sql("GRANT readers TO ann; ALTER TABLE s.u RENAME TO w; DROP SCHEMA s CASCADE"));
}

TEST_F(RoleChanges, AWorkersOwnRoleIsNeitherDroppedNorReplaced) {
  on(1, sql("CREATE ROLE own"));
  admin.execute(sql("CREATE ROLE own; DROP ROLE own"));
  admin.execute(sql("CREATE ROLE own"));
  admin.execute(sql("DROP ROLE own"));
  const Error error = error_of(admin, sql("ALTER ROLE ann RENAME TO own"));
  EXPECT_THAT(error.message(), HasSubstr("already exists on node 1"));
  EXPECT_EQ(roles_on(1), "ann bob own readers");
  EXPECT_EQ(roles_on(2), "ann bob readers");
  EXPECT_EQ(contents_of("shop", "ann"), "shop|20");
}

TEST_F(RoleChanges, AWorkerThatIsDownStopsOnlyARename) {
  db.execute(sql("GRANT readers TO ann; CREATE ROLE cy; GRANT SELECT ON t TO cy"));
  db.execute(sql("DROP OWNED BY cy"));
  servers[2].stop();
  db.execute(sql("DROP ROLE cy"));
  EXPECT_THAT(error_of(admin, sql("ALTER ROLE ann RENAME TO anna")).detail(), HasSubstr("node 2"));
  admin.execute(sql("REVOKE readers FROM ann"));
  db.execute(sql("GRANT readers TO bob; ALTER ROLE bob NOINHERIT"));
  servers[2].start();
  admin.execute(sql("ALTER ROLE ann RENAME TO anna"));
  wait_for_errands();
  expect_everywhere("anna bob:noinherit:readers readers");
}

TEST_F(RoleChanges, AnAdministratorOfRolesDoesNoMoreOnAWorker) {
  on(1, sql("CREATE ROLE root SUPERUSER"));
  admin.execute(sql("CREATE ROLE clerk LOGIN CREATEROLE"));
  pq::Connection clerk = head().connect("postgres", "clerk");
  clerk.execute(sql("CREATE ROLE root; CREATE ROLE cy"));
  db.execute(sql("GRANT SELECT ON t TO cy"));
  EXPECT_EQ(error_of(clerk, sql("ALTER ROLE root RENAME TO weed")).state(),
            sqlstate::kInsufficientPrivilege);
  clerk.execute(sql("GRANT root TO cy; ALTER ROLE cy RENAME TO di"));
  EXPECT_EQ(roles_on(1), "ann bob di readers root:super");
  clerk.execute(sql("DROP ROLE root"));
  EXPECT_EQ(roles_on(1), "ann bob di readers root:super");
}

// As release 0.1 left them: with no comment on the roles, and no list of the workers.
TEST_F(RoleChanges, RolesOfAnEarlierReleaseAreDroppedToo) {
  for (const int worker : {1, 2}) on(worker, sql("COMMENT ON ROLE bob IS NULL"));
  db.execute(sql("DROP OWNED BY bob"));
  admin.execute(sql("DELETE FROM pg_shseclabel"));
  head().restart();
  admin = head().connect();
  wait_until(admin, sql("SELECT count(*) > 0 FROM pg_shseclabel"));
  wait_for_errands();
  admin.execute(sql("DROP ROLE bob"));
  expect_everywhere("ann readers");
}

TEST_F(RoleChanges, ACrashLeavesAChangeOnAllNodesOrOnNone) {
  const Sql change = sql("GRANT readers TO bob; ALTER ROLE bob RENAME TO rob");
  run_until("swap_prepared", change);
  crash(0);
  wait_for_errands();
  expect_everywhere("ann bob readers");
  run_until("swap_decided", change);
  crash(0);
  wait_for_errands();
  expect_everywhere("ann readers rob:readers");
}

TEST_F(RoleChanges, ServersThatWorkForEachOtherRenameARoleOnce) {
  // Server 2 hears of the coordinator's roles only through server 1.
  db.execute(sql("DROP TABLE t"));
  db.execute(sql("SELECT cleave.remove_node(2)"));
  create_cluster("back", servers[1], {0, 2});
  servers[1].connect("back").execute(sql("GRANT SELECT ON t TO ann"));
  admin.execute(sql("ALTER ROLE ann RENAME TO anna"));
  expect_everywhere("anna bob readers");
  on(1, sql("ALTER DATABASE back RENAME TO forth"));
  pq::Connection forth = servers[1].connect("forth");
  EXPECT_EQ(text_of(forth, sql("SET ROLE anna; SELECT count(*) FROM t")), "20");
}

}  // namespace
}  // namespace cleave::test
