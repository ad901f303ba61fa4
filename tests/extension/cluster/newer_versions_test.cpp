// What later versions of PostgreSQL have added, on a table whose shards are on workers.

#include <gmock/gmock.h>

#include "extension/reshard/job_control.h"
#include "support/cluster.h"
#include "support/requirements.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class NewerVersions : public ClusterTest {
 protected:
  explicit NewerVersions(const ClusterOptions& options = {.workers = 1}) : ClusterTest(options) {
    db.execute(
        sql("CREATE TABLE t (id int PRIMARY KEY, n int);"
            "INSERT INTO t SELECT g, g FROM generate_series(1, 100) g"));
    db.execute(sql("BEGIN; SELECT create_distributed_table('t', 'id', shard_count => 2); COMMIT"));
  }

  pq::Connection node = worker(1);
};

TEST_F(NewerVersions, VacuumdbReachesTheWorkers) {
  output_of({"vacuumdb", "--table=t", "--dbname", database.conninfo()});
  wait_until(node, sql("SELECT sum(vacuum_count) = 2 FROM pg_stat_user_tables"
                       " WHERE schemaname = 'public' AND relname <> 't'"));
}

TEST_F(NewerVersions, AMembershipKeepsItsOptionsOnWorkers) {
  require_version(db, 16);
  db.execute(
      sql("CREATE ROLE team; CREATE ROLE clerk; GRANT team TO clerk WITH INHERIT false;"
          "GRANT SELECT ON t TO clerk"));
  const Sql rights =
      sql("SELECT pg_has_role('clerk', 'team', 'USAGE'), pg_has_role('clerk', 'team', 'SET')");
  EXPECT_EQ(text_of(node, rights), "f|t");
  db.execute(sql("GRANT team TO clerk WITH INHERIT true; REVOKE SET OPTION FOR team FROM clerk"));
  EXPECT_EQ(text_of(node, rights), "t|f");
}

TEST_F(NewerVersions, TheRightToMaintainCoversTheShards) {
  require_version(db, 17);
  db.execute(sql("CREATE ROLE keeper LOGIN; GRANT MAINTAIN ON t TO keeper"));
  pq::Connection keeper = cluster.connect("keeper");
  const Sql files =
      sql("SELECT relfilenode FROM pg_class WHERE relname ~ '^t_.*[0-9]$' AND relkind = 'i'");
  for (const Sql& command :
       {sql("VACUUM FULL t"), sql("REINDEX TABLE t"), sql("CLUSTER t USING t_pkey")}) {
    const std::string before = text_of(node, files);
    keeper.execute(command);
    EXPECT_NE(text_of(node, files), before) << command.text();
  }
}

TEST_F(NewerVersions, ASpreadSlotIsKeptByStandbysIfTheCoordinatorsIs) {
  require_version(db, 17);
  db.execute(
      sql("SELECT pg_create_logical_replication_slot('kept', 'pgoutput', failover => true)"));
  db.execute(sql("SELECT cleave.spread_slot('kept')"));
  EXPECT_EQ(
      text_of(node, sql("SELECT failover FROM pg_replication_slots WHERE slot_name = 'kept'")),
      "t");
  db.execute(sql("SELECT cleave.drop_slot('kept')"));
}

TEST_F(NewerVersions, ABrinIndexOfAReferenceTableLeaksNothing) {
  db.execute(sql("CREATE TABLE r AS SELECT 1 AS n; CREATE INDEX ON r USING brin (n)"));
  db.execute(sql("SELECT create_reference_table('r')"));
  db.execute(sql("INSERT INTO r VALUES (2)"));
  EXPECT_EQ(text_of(node, sql("TABLE r ORDER BY n")), "1\n2");
  EXPECT_THAT(cluster.node(1).log(), Not(HasSubstr("WARNING")));
}

// For a role that may not read the referenced table, the server checks the rows one by one.
TEST_F(NewerVersions, AForeignKeyIsValidatedAgainstTheWorkersRows) {
  require_version(db, 18);
  db.execute(sql(R"(
      CREATE TABLE known (n int PRIMARY KEY); INSERT INTO known SELECT generate_series(2, 100);
      CREATE ROLE keeper; GRANT REFERENCES ON known TO keeper; ALTER TABLE t OWNER TO keeper;
      SET ROLE keeper;
      ALTER TABLE t ADD CONSTRAINT late FOREIGN KEY (n) REFERENCES known NOT VALID;
      ALTER TABLE t ADD CONSTRAINT lax FOREIGN KEY (id) REFERENCES known NOT ENFORCED)"));
  for (const Sql& action :
       {sql("VALIDATE CONSTRAINT late"), sql("ALTER CONSTRAINT lax ENFORCED")}) {
    EXPECT_THAT(error_of(db, sql("ALTER TABLE t {}", action)).message(),
                HasSubstr("violates foreign key"));
  }
  db.execute(sql("DELETE FROM t WHERE n = 1"));
  db.execute(sql("ALTER TABLE t VALIDATE CONSTRAINT late"));
}

TEST_F(NewerVersions, WorkersPublishGeneratedColumnsIfTheCoordinatorDoes) {
  require_version(db, 18);
  db.execute(sql("CREATE PUBLICATION feed FOR TABLE t WITH (publish_generated_columns = stored)"));
  const Sql option = sql("SELECT pubgencols FROM pg_publication WHERE pubname = 'feed'");
  EXPECT_EQ(text_of(node, option), "s");
  db.execute(sql("ALTER PUBLICATION feed SET (publish_generated_columns = none)"));
  EXPECT_EQ(text_of(node, option), "n");
}

class NewerVersionsOnOwnServers : public NewerVersions {
 protected:
  NewerVersionsOnOwnServers() : NewerVersions({.workers = 1, .own_servers = ServerOptions{}}) {}
};

TEST_F(NewerVersionsOnOwnServers, AJobsSlotDoesNotCountAsIdleDuringTheCopy) {
  require_version(db, 18);
  node.execute(sql("ALTER SYSTEM SET idle_replication_slot_timeout = '4s'"));
  node.execute(sql("SELECT pg_reload_conf()"));
  db.execute(sql("INSERT INTO t SELECT g, g FROM generate_series(101, 50000) g"));
  db.execute(sql("SET cleave.max_copy_rate = '1kB'"));
  const auto job = db.value<JobId>(split_first_shard("t").call_in_background());
  const Sql since =
      sql("SELECT inactive_since FROM pg_replication_slots WHERE inactive_since IS NOT NULL");
  wait_until(db, sql("SELECT rows_copied > 0 FROM cleave.jobs WHERE job_id = {}", job));
  const Text first{node.value<std::string>(since)};
  wait_until(node, sql("SELECT ({}) > {}::timestamptz + '1s'", since, first));
  EXPECT_EQ(state_of(db, job), "copying");
  db.execute(sql("SET cleave.max_copy_rate = 0"));
  db.execute(sql("SELECT cleave.resume({})", job));
  EXPECT_EQ(wait_for(db, job), "done");
  EXPECT_EQ(text_of(db, sql("SELECT count(*), sum(n) FROM t")), "50000|1250025000");
}

}  // namespace
}  // namespace cleave::test
