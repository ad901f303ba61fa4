// A session's limits and memory settings hold on workers.

#include <gmock/gmock.h>

#include "support/cluster.h"

namespace cleave::test {
namespace {

// An index on tell() fails with the value that a setting has where the index is kept.
class SessionLimits : public ClusterTest {
 protected:
  explicit SessionLimits(const ClusterOptions& options = {.workers = 1}) : ClusterTest(options) {
    db.execute(sql(R"(
        CREATE FUNCTION tell(setting text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
        BEGIN
            IF setting = 'upkeep' AND current_setting('maintenance_work_mem') = '7MB' THEN
                RAISE '%', current_setting('temp_file_limit');
            END IF;
            IF setting <> 'upkeep' THEN RAISE '%', current_setting(setting); END IF;
            RETURN setting;
        END $$;
        CREATE TABLE t (id int, setting text); CREATE INDEX told ON t (tell(setting));
        GRANT ALL ON t TO PUBLIC;
        BEGIN; SELECT create_distributed_table('t', 'id', shard_count => 1); COMMIT;
        INSERT INTO t VALUES (1, 'upkeep'))"));
  }

  static std::string on_worker(Session& session, const std::string& setting) {
    return error_of(session, sql("INSERT INTO t VALUES (1, {})", Text{setting})).message();
  }
};

TEST_F(SessionLimits, HoldFromSetUntilReset) {
  for (const auto& [setting, value] :
       std::map<std::string, std::string>{{"temp_file_limit", "3MB"},
                                          {"work_mem", "2047MB"},
                                          {"hash_mem_multiplier", "1.25"},
                                          {"maintenance_work_mem", "9MB"},
                                          {"max_parallel_maintenance_workers", "0"},
                                          {"max_parallel_workers_per_gather", "5"},
                                          {"gin_pending_list_limit", "64kB"},
                                          {"vacuum_freeze_min_age", "1000000000"},
                                          {"lock_timeout", "1min"}}) {
    const std::string before = on_worker(db, setting);
    // A statement that succeeds leaves the value in the worker's session.
    db.execute(sql("SET {} = {}; SELECT count(*) FROM t", Identifier{setting}, Text{value}));
    EXPECT_EQ(on_worker(db, setting), value);
    db.execute(sql("RESET {}", Identifier{setting}));
    EXPECT_EQ(on_worker(db, setting), before);
  }
}

TEST_F(SessionLimits, FollowTransactionsSavepointsAndFunctions) {
  db.execute(sql("SET work_mem = '5MB'"));
  db.execute(sql("BEGIN; TABLE t; SET LOCAL work_mem = '6MB'; SAVEPOINT s"));
  EXPECT_EQ(on_worker(db, "work_mem"), "6MB");
  db.execute(sql("ROLLBACK TO s"));
  EXPECT_EQ(on_worker(db, "work_mem"), "6MB");
  db.execute(sql("ROLLBACK TO s; TABLE t; COMMIT"));
  EXPECT_EQ(on_worker(db, "work_mem"), "5MB");

  db.execute(
      sql("CREATE FUNCTION roomy() RETURNS void SET work_mem = '8MB' LANGUAGE sql"
          " AS $$ INSERT INTO t VALUES (1, 'work_mem') $$"));
  EXPECT_EQ(error_of(db, sql("SELECT roomy()")).message(), "8MB");
  EXPECT_EQ(on_worker(db, "work_mem"), "5MB");
}

TEST_F(SessionLimits, OfARoleOrDatabaseStopALargeSort) {
  db.execute(sql(R"(
      CREATE TABLE big AS SELECT 1 AS id, md5(g::text) AS v FROM generate_series(1, 10000) g;
      BEGIN; SELECT create_distributed_table('big', 'id', shard_count => 1); COMMIT;
      CREATE ROLE analyst LOGIN IN ROLE pg_read_all_data;
      ALTER ROLE analyst SET temp_file_limit = '32kB'; ALTER DATABASE {} SET work_mem = '64kB')",
                 Identifier{database.name()}));
  const Sql sort = sql("SELECT count(DISTINCT v) FROM big WHERE id = 1");
  pq::Connection analyst = cluster.connect("analyst");
  EXPECT_EQ(error_of(analyst, sort).state(), sqlstate::kLimitExceeded);
  EXPECT_THAT(cluster.node(1).log(), testing::HasSubstr("temp_file_limit"));
  EXPECT_EQ(cluster.connect().value<int>(sort), 10000);
}

TEST_F(SessionLimits, HoldInDdlAndMaintenance) {
  db.execute(sql("SET maintenance_work_mem = '7MB'; SET temp_file_limit = '11MB'"));
  for (const char* statement :
       {"CREATE INDEX ON t (id, tell(setting))", "ALTER TABLE t ADD CHECK (tell(setting) > '')",
        "ANALYZE t", "SELECT 1; ANALYZE t", "VACUUM FULL t", "REINDEX TABLE t",
        "CLUSTER t USING told", "CREATE INDEX CONCURRENTLY ON t (id, tell(setting))"}) {
    EXPECT_EQ(error_of(db, Sql::verbatim(statement)).message(), "11MB") << statement;
  }
}

TEST_F(SessionLimits, HoldInTheCallersJob) {
  db.execute(sql(R"(CREATE TABLE u AS SELECT 1 AS id, 'upkeep' AS setting;
                    CREATE INDEX ON u (tell(setting));
                    SET maintenance_work_mem = '7MB'; SET temp_file_limit = '11MB')"));
  for (const char* job : {"SELECT create_distributed_table('u', 'id', colocate_with => 'none')",
                          "SELECT undistribute_table('t')"}) {
    const Error error = error_of(db, Sql::verbatim(job));
    EXPECT_THAT(error.message() + error.detail(), testing::HasSubstr("11MB")) << job;
  }
  db.execute(sql("RESET ALL"));
  db.execute(sql("SELECT undistribute_table('t')"));
}

TEST_F(SessionLimits, FailAJobThatNeedsMoreAndLeaveItsTable) {
  db.execute(sql(R"(
      CREATE TABLE big AS SELECT 1 AS id, md5(g::text) AS v FROM generate_series(1, 30000) g;
      CREATE INDEX ON big (v); SET maintenance_work_mem = '1MB'; SET temp_file_limit = '32kB')"));
  EXPECT_EQ(error_of(db, sql("SELECT create_distributed_table('big', 'id')")).state(),
            sqlstate::kLimitExceeded);
  EXPECT_EQ(db.value<int>(sql("SELECT count(*) FROM big")), 30000);
}

class ConfiguredLimits : public SessionLimits {
 protected:
  ConfiguredLimits() : SessionLimits({.workers = 1, .own_servers = ServerOptions{}}) {}

  void configure(int node, const std::string& setting, const std::string& value) {
    pq::Connection admin = cluster.node(node).connect();
    admin.execute(sql("ALTER SYSTEM SET {} = {}", Identifier{setting}, Text{value}));
    admin.execute(sql("SELECT pg_reload_conf()"));
    wait_until(admin, sql("SELECT current_setting({}) = {}", Text{setting}, Text{value}));
  }
};

TEST_F(ConfiguredLimits, OfTheCoordinatorHoldWhereAWorkerHasNoneOfItsOwn) {
  configure(0, "temp_file_limit", "11MB");
  configure(0, "work_mem", "12MB");
  configure(1, "work_mem", "13MB");
  configure(1, "maintenance_work_mem", "7MB");
  pq::Connection session = cluster.connect();
  EXPECT_EQ(on_worker(session, "temp_file_limit"), "11MB");
  EXPECT_EQ(on_worker(session, "work_mem"), "13MB");
  EXPECT_EQ(error_of(session, sql("REINDEX TABLE t")).message(), "11MB");
  configure(1, "temp_file_limit", "14MB");
  EXPECT_EQ(error_of(session, sql("REINDEX TABLE t")).message(), "14MB");
  session.execute(sql("SET work_mem = '12MB'"));
  EXPECT_EQ(on_worker(session, "work_mem"), "12MB");
}

}  // namespace
}  // namespace cleave::test
