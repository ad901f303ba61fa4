#include <gmock/gmock.h>

#include "support/cluster.h"

namespace cleave::test {

using testing::HasSubstr;
using testing::Not;

class Membership : public ClusterTest {
 protected:
  Membership() : ClusterTest({.workers = 2, .added = 1}) {}

  std::string reason_against(const Sql& statement) { return error_of(db, statement).detail(); }
  std::string placement() {
    return text_of(db, sql("SELECT node_id, count(*) FROM cleave.shards GROUP BY 1 ORDER BY 1"));
  }
};

TEST_F(Membership, RefusesBadInputAndOrdinaryRoles) {
  for (const Sql& call :
       {sql("add_node('', 5432)"), sql("add_node('a,b', 5432)"), sql("add_node('127.0.0.1', 0)"),
        sql("add_node('127.0.0.1', {})", database.server().port()), sql("set_node_weight(1, -1)"),
        sql("set_node_weight(1, 'NaN')"), sql("set_node_weight(0, 1)"), sql("remove_node(0)"),
        sql("update_node(1, '127.0.0.1', {})", cluster.node(2).server().port())}) {
    EXPECT_EQ(error_of(db, sql("SELECT cleave.{}", call)).state(), sqlstate::kInvalidParameter)
        << call.text();
  }
  EXPECT_EQ(error_of(db, sql("SELECT cleave.drain_node(9)")).state(), sqlstate::kUndefinedObject);
  pq::Connection first = worker(1);
  EXPECT_THAT(error_of(first, cluster.add_statement(2)).message(), HasSubstr("on a worker"));

  db.execute(sql("CREATE ROLE operator LOGIN"));
  pq::Connection user = database.connect("operator");
  for (const Sql& call :
       {sql("add_node('', 0)"), sql("remove_node(1)"), sql("drain_node(1)"), sql("rebalance()"),
        sql("set_node_weight(1, 2)"), sql("update_node(1, '', 0)")}) {
    EXPECT_EQ(error_of(user, sql("SELECT cleave.{}", call)).state(),
              sqlstate::kInsufficientPrivilege)
        << call.text();
  }
  db.execute(sql("GRANT EXECUTE ON FUNCTION cleave.add_node TO operator"));
  EXPECT_EQ(text_of(user, cluster.add_statement(2)), "2");
  EXPECT_EQ(text_of(user, cluster.add_statement(2)), "2");
  EXPECT_EQ(text_of(user, sql("SELECT node_id, weight FROM cleave.nodes")), "0|0\n1|1\n2|1");
}

TEST_F(Membership, RefusesADatabaseThatDiffersOrIsTaken) {
  pq::Connection admin = cluster.node(2).server().connect();
  const Identifier name{database.name()};
  admin.execute(
      sql("CREATE DATABASE {} TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C' STRATEGY file_copy",
          name));
  EXPECT_THAT(reason_against(cluster.add_statement(2)), HasSubstr("LATIN1"));
  admin.execute(sql("DROP DATABASE {}", name));

  admin.execute(sql("CREATE DATABASE {} STRATEGY file_copy", name));
  pq::Connection second = worker(2);
  second.execute(
      sql("CREATE EXTENSION cleave; CREATE TABLE own (id int);"
          "SELECT create_distributed_table('own', 'id', shard_count => 1)"));
  EXPECT_THAT(reason_against(cluster.add_statement(2)), HasSubstr("table of its own"));
  second.execute(sql("DROP TABLE own"));

  const int first_port = cluster.node(1).server().port();
  EXPECT_THAT(error_of(second, cluster.add_statement(1)).detail(), HasSubstr("another cluster"));
  const std::string socket = cluster.node(1).address().at("host");
  EXPECT_THAT(reason_against(sql("SELECT cleave.add_node({}, {})", Text{socket}, first_port)),
              HasSubstr("node 1 of this cluster"));
  db.execute(sql("SELECT cleave.update_node(1, {}, {})", Text{socket}, first_port));

  db.execute(sql("BEGIN; {}; ROLLBACK", cluster.add_statement(2)));
  EXPECT_EQ(text_of(second, sql("TABLE cleave_internal.membership")), "");
  EXPECT_EQ(text_of(db, sql("SELECT host FROM cleave.nodes WHERE node_id > 0")), socket);
}

TEST_F(Membership, RebalancesAndDrainsColocatedShards) {
  db.execute(
      sql("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int, note text);"
          "SELECT create_distributed_table('a', 'id', shard_count => 4),"
          "       create_distributed_table('b', 'id', colocate_with => 'a');"
          "INSERT INTO a SELECT generate_series(1, 4000); INSERT INTO b SELECT id, 'x' FROM a"));
  const auto expect_rows = [&] {
    EXPECT_EQ(text_of(db, sql("SELECT count(*), sum(id) FROM a JOIN b USING (id)")),
              "4000|8002000");
  };
  const Sql plan =
      sql("SELECT table_name::text, from_node, to_node, count(*)"
          " FROM cleave.rebalance_plan() GROUP BY 1, 2, 3 ORDER BY 1");
  EXPECT_EQ(text_of(db, plan), "");
  cluster.add(2);
  EXPECT_EQ(text_of(db, plan), "a|1|2|2\nb|1|2|2");
  db.execute(sql("SELECT cleave.rebalance()"));
  EXPECT_EQ(placement(), "1|4\n2|4");
  EXPECT_EQ(text_of(db, sql("SELECT cleave.wait(cleave.rebalance())")), "done");
  expect_rows();

  EXPECT_THAT(reason_against(sql("SELECT cleave.remove_node(1)")), HasSubstr("holds shards"));
  db.execute(sql("SELECT cleave.drain_node(1)"));
  EXPECT_EQ(placement(), "2|8");
  EXPECT_EQ(text_of(db, sql("SELECT weight FROM cleave.nodes WHERE node_id = 1")), "0");
  db.execute(sql("SELECT cleave.remove_node(1)"));
  db.execute(sql("SELECT cleave.drain_node(2)"));
  EXPECT_EQ(placement(), "0|8");

  EXPECT_EQ(cluster.add(1), NodeId{3});
  db.execute(sql("SELECT cleave.rebalance()"));
  EXPECT_EQ(placement(), "3|8");
  expect_rows();
}

TEST_F(Membership, MaintenanceRunsOnlyWithWorkersAndGivesWay) {
  pq::Connection admin = database.server().connect();
  const Sql running =
      sql("SELECT EXISTS (SELECT FROM pg_stat_activity"
          " WHERE backend_type = 'cleave maintenance' AND datname = {})",
          Text{database.name()});
  wait_until(admin, running);
  db = database.server().connect();
  admin.execute(
      sql("CREATE DATABASE twin TEMPLATE {} STRATEGY file_copy", Identifier{database.name()}));
  admin.execute(sql("DROP DATABASE twin"));
  wait_until(admin, running);
  cluster.connect().execute(sql("SELECT cleave.remove_node(1)"));
  wait_until(admin, sql("SELECT NOT ({})", running));
}

TEST(Admission, NamesTheSettingThatAWorkerLacks) {
  const Cluster cluster({.workers = 0});
  pq::Connection db = cluster.connect();
  Server server({.settings = {{"shared_preload_libraries", ""},
                              {"wal_level", "replica"},
                              {"max_prepared_transactions", "0"}}});
  const Sql add = sql("SELECT cleave.add_node('127.0.0.1', {})", server.port());
  EXPECT_THAT(error_of(db, add).hint(), HasSubstr("shared_preload_libraries"));
  server.restart({{"shared_preload_libraries", "cleave"}});
  EXPECT_THAT(error_of(db, add).hint(), HasSubstr("wal_level = logical"));
  server.restart({{"wal_level", "logical"}});
  EXPECT_THAT(error_of(db, add).hint(), HasSubstr("max_prepared_transactions = 100"));
  pq::Connection admin = server.connect();
  EXPECT_EQ(text_of(admin, sql("SELECT count(*) FROM pg_database")), "3");

  admin.execute(
      sql("CREATE ROLE cleave_job_99999_1 SUPERUSER; CREATE ROLE cleave_job_1_1 SUPERUSER"));
  server.restart();
  admin = server.connect();
  wait_until(admin, sql("SELECT array_agg(rolname) = ARRAY['cleave_job_1_1'::name]"
                        " FROM pg_roles WHERE rolname ~ '^cleave'"));
  server.stop();
  EXPECT_EQ(error_of(db, add).state(), sqlstate::kCannotConnect);
}

TEST(Credentials, NodesUseScramOverTlsAndKeepThePasswordFromUsers) {
  const Cluster cluster(
      {.workers = 2,
       .added = 0,
       .own_servers = ServerOptions{
           .hba = "local all all trust\nhostssl all all 127.0.0.1/32 scram-sha-256"}});
  for (const int id : {1, 2}) {
    pq::Connection admin = cluster.node(id).connect();
    admin.execute(
        sql("COPY (SELECT WHERE false) TO PROGRAM 'openssl req -x509 -nodes -newkey ec -pkeyopt"
            " ec_paramgen_curve:prime256v1 -subj /CN=127.0.0.1 -keyout server.key -out server.crt';"
            "ALTER ROLE postgres PASSWORD 'sesame'"));
    cluster.node(id).server().restart({{"ssl", "on"}});
  }
  pq::Connection db = cluster.connect();
  const auto use = [&](const std::string& options) {
    // The home folder, where libpq looks for a certificate, may be closed to the server.
    const std::string conninfo = "sslcert=absent " + options;
    db.execute(sql("ALTER SYSTEM SET cleave.node_conninfo = {}", Text{conninfo}));
    db.execute(sql("SELECT pg_reload_conf()"));
    wait_until(db, sql("SELECT current_setting('cleave.node_conninfo') = {}", Text{conninfo}));
  };
  use("sslmode=require");
  EXPECT_THAT(error_of(db, cluster.add_statement(1)).detail(), HasSubstr("no password"));
  db.execute(sql("COPY (SELECT '*:*:*:postgres:sesame') TO PROGRAM 'umask 077; cat > pgpass'"));
  use("sslmode=require channel_binding=require passfile=pgpass");
  cluster.add(1);
  use("sslmode=require password=sesame");
  cluster.add(2);

  db.execute(sql("CREATE ROLE app LOGIN; GRANT CREATE ON SCHEMA public TO app"));
  pq::Connection app = cluster.connect("app");
  app.execute(sql("CREATE TABLE t AS SELECT generate_series(1, 100) AS id"));
  app.execute(sql("SELECT create_distributed_table('t', 'id', shard_count => 2)"));
  app.execute(
      sql("SELECT cleave.move_shard(min(shard_id), 2) FROM cleave.shards WHERE node_id = 1"));
  EXPECT_EQ(text_of(app, sql("SELECT sum(id) FROM t")), "5050");
  pq::Connection second = cluster.node(2).connect();
  EXPECT_EQ(text_of(second, sql("SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)"
                                " WHERE application_name = 'cleave ' || {}",
                                app.backend())),
            "t");

  for (const Sql& peek : {sql("SHOW cleave.node_conninfo"), sql("TABLE pg_file_settings"),
                          sql("SET cleave.node_conninfo = ''")}) {
    EXPECT_THAT(error_of(app, peek).message(), Not(HasSubstr("sesame")));
  }
  EXPECT_THAT(text_of(app, sql("TABLE pg_settings")) + text_of(app, sql("TABLE cleave.nodes")) +
                  text_of(app, sql("TABLE pg_stat_activity")),
              Not(HasSubstr("sesame")));
  for (const char* broken : {"password=open sesame", "password=sesame2"}) {
    use(broken);
    app = cluster.connect("app");
    const Error error = error_of(app, sql("TABLE t"));
    EXPECT_THAT(error.message() + error.detail() + error.hint(), Not(HasSubstr("sesame")));
  }
}

}  // namespace cleave::test
