// The time between a new package and the last ALTER EXTENSION cleave UPDATE.

#include <gmock/gmock.h>

#include "core/base/version.h"
#include "extension/capture/slot.h"
#include "extension/reshard/inspection.h"
#include "extension/reshard/job_control.h"
#include "extension/upkeep/extension_scripts.h"
#include "support/cluster.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr const char* kOlder = MadeUpRelease::kVersion;
constexpr const char* kNewer = "99.0";

// These scripts leave out the check that keeps real ones to the library's version.
void allow_other_versions(Session& server) {
  MadeUpRelease::install(server);
  install_script(server, fmt::format("{}--{}", version(), kNewer), "");
  install_script(server, fmt::format("{}--{}", kNewer, version()), "");
}

Sql become(const char* other) { return sql("ALTER EXTENSION cleave UPDATE TO {}", Text{other}); }
Sql update() { return sql("ALTER EXTENSION cleave UPDATE"); }

void expect_mismatch(Session& session, const Sql& statement, const std::string& installed) {
  SCOPED_TRACE(statement.text());
  const Error error = error_of(session, statement);
  EXPECT_EQ(error.state(), sqlstate::kOtherVersion);
  EXPECT_EQ(error.message(), fmt::format("the cleave library has version {}, but the extension in "
                                         "this database has version {}",
                                         version(), installed));
  EXPECT_THAT(error.hint(), installed == kNewer ? HasSubstr("Install cleave 99.0 or later")
                                                : HasSubstr("ALTER EXTENSION cleave UPDATE"));
}

class Versions : public ClusterTest {
 protected:
  explicit Versions(const ClusterOptions& options = {.workers = 1}) : ClusterTest(options) {
    allow_other_versions(db);
    db.execute(sql(R"(
        CREATE TABLE t (id int PRIMARY KEY, v text);
        INSERT INTO t SELECT g, 'row ' || g FROM generate_series(1, 100) g;
        CREATE TABLE plain AS TABLE t;
        CREATE TABLE ref AS SELECT 1 AS id;
        CREATE VIEW shown AS TABLE t)"));
    run(db, distribute("t", "id", 2));
    db.execute(sql("SELECT create_reference_table('ref')"));
  }
};

TEST_F(Versions, ThatDifferStopCleavesFunctionsAndTablesAndNothingElse) {
  run(db, move_first_shard("t", 0));
  const Identifier shard{
      db.value<std::string>(sql("SELECT shard_name FROM cleave.shards WHERE node_id = 0"))};
  pq::Connection admin = cluster.connect();
  db.execute(sql("PREPARE by_key (int) AS SELECT v FROM t WHERE id = $1"));
  db.execute(sql("SET plan_cache_mode = force_generic_plan; EXECUTE by_key (1)"));
  for (const char* other : {kOlder, kNewer}) {
    admin.execute(become(other));
    for (const Sql& statement :
         {sql("SELECT create_distributed_table('plain', 'id')"), sql("SELECT cleave.flush()"),
          sql("SELECT cleave.check('plain', 'id')"), sql("SELECT cleave.add_node('127.0.0.1', 0)"),
          sql("TABLE t"), sql("TABLE shown"), sql("EXECUTE by_key (1)"),
          sql("SELECT count(*) FROM t"), sql("INSERT INTO t VALUES (0)"), sql("DELETE FROM t"),
          sql("DELETE FROM {}", shard), sql("COPY t FROM '/dev/null'"), sql("TRUNCATE t"),
          sql("ALTER TABLE t ADD w int"), sql("CREATE INDEX ON t (v)"), sql("DROP TABLE t CASCADE"),
          sql("UPDATE ref SET id = 2")}) {
      expect_mismatch(db, statement, other);
    }
    db.execute(sql(R"(
        CREATE TABLE other (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE rest PARTITION OF other DEFAULT;
        INSERT INTO other TABLE ref; ALTER TABLE other ADD v text; CREATE INDEX ON other (v);
        TRUNCATE other; ANALYZE other; DROP TABLE other; TABLE cleave.jobs)"));
    admin.execute(update());
    EXPECT_EQ(text_of(db, sql("EXECUTE by_key (1)")), "row 1");
  }
  EXPECT_EQ(sorted_text_of(db, sql("TABLE t")), sorted_text_of(db, sql("TABLE plain")));
}

TEST_F(Versions, ThatDifferOnAWorkerStopWritesThereAndNeverADump) {
  pq::Connection node = worker(1);
  node.execute(become(kOlder));
  for (const Sql& statement : {sql("INSERT INTO t VALUES (0)"), sql("DELETE FROM t WHERE id = 1"),
                               sql("ALTER TABLE t ADD w int"), sql("UPDATE ref SET id = 2")}) {
    expect_mismatch(db, statement, kOlder);
  }
  db.execute(become(kOlder));
  for (const char* format : {"--no-owner", "--inserts"}) {
    const std::string dump = output_of({"pg_dump", format, database.conninfo()});
    const auto first = dump.find("row 100");
    EXPECT_NE(dump.find("row 100", first + 1), std::string::npos) << "in `plain` and in a shard";
  }
  db.execute(update());
  node.execute(update());
  db.execute(sql("DELETE FROM t WHERE id = 1"));

  pq::Address address = cluster.node(1).address();
  address["options"] = "-c cleave.coordinator_version=99.0";
  pq::Connection link(address);
  for (const Sql& call : {sql("serve('')"), sql("begin_session()")}) {
    EXPECT_EQ(error_of(link, sql("SELECT cleave_internal.{}", call)).message(),
              fmt::format("the coordinator runs cleave 99.0, but this worker runs {}", version()));
  }
}

TEST_F(Versions, OfRequestsBatchesAndCopyTasksAreRefusedWhenTheyAreLater) {
  pq::Connection node = worker(1);
  EXPECT_THAT(error_of(node, sql("SELECT cleave_internal.serve(decode('63', 'hex'))")).message(),
              HasSubstr("the request has format 99"));

  db.execute(
      sql("SET LOCAL cleave.async_insert = on; INSERT INTO t VALUES (0, 'later');"
          " UPDATE cleave_internal.batch SET format = 2"));
  EXPECT_THAT(error_of(db, sql("SELECT cleave.flush()")).message(), HasSubstr("has format 2"));
  db.execute(
      sql("UPDATE cleave_internal.batch SET format = 1;"
          " SELECT cleave.retry_batch(batch_id) FROM cleave.broken_batches"));
  db.execute(sql("SELECT cleave.flush()"));
  EXPECT_EQ(text_of(db, sql("SELECT v FROM t WHERE id = 0")), "later");

  const Database target;
  const Command copy{"cleave",          "copy",    "--from", database.conninfo(), "--to",
                     target.conninfo(), "--table", "plain"};
  output_of(copy);
  target.connect().execute(sql("UPDATE cleave_copy.format SET version = 3"));
  const Outcome outcome = Program(copy).finish();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.errors, HasSubstr("has format 3, and this program reads 2"));
}

class VersionsAcrossRestarts : public Versions {
 protected:
  VersionsAcrossRestarts()
      : Versions({.workers = 1, .own_servers = ServerOptions{{{"cleave.retry_timeout", "0"}}}}) {}
};

TEST_F(VersionsAcrossRestarts, JobsAndTheQueueWaitForTheLastUpdateAndThenGoOn) {
  const JobId job = run_until_ready(db, split_first_shard("t"));
  db.execute(sql("SELECT cleave.pause({})", job));
  pq::Connection node = worker(1);
  node.execute(become(kOlder));
  db.execute(sql(R"(BEGIN; SET LOCAL cleave.async_insert = on;
                    INSERT INTO t VALUES (0, 'queued'); INSERT INTO plain VALUES (0, 'queued');
                    {}; COMMIT)",
                 become(kOlder)));
  database.server().restart();
  db = cluster.connect();
  wait_until("the search is over", [&] {
    return database.log().find(R"(background work in database "postgres" waits)") !=
           std::string::npos;
  });
  wait_until(db, sql("SELECT array_agg(backend_type) = '{cleave launcher}' FROM pg_stat_activity"
                     " WHERE starts_with(backend_type, 'cleave')"));

  db.execute(update());
  wait_until(db, sql("SELECT last_error ~ 'has version' AND broken_batches = 0"
                     " FROM cleave.distribution_queue"));
  const Sql retries = sql("SELECT retries FROM cleave.jobs WHERE job_id = {}", job);
  const int before = db.value<int>(retries);
  db.execute(sql("SELECT cleave.resume({})", job));
  wait_until(db, sql("SELECT ({}) > {} + 3", retries, before));

  // From here on, an ordinary fault is forgiven again.
  db.execute(sql("ALTER SYSTEM SET cleave.retry_timeout = '1min'"));
  db.execute(sql("SELECT pg_reload_conf()"));
  node.execute(update());
  db.execute(sql("SELECT cleave.flush()"));
  cut_over(db, job);
  EXPECT_EQ(layout_of(db, "t"), "2/1 4/0 4/2");
  EXPECT_EQ(sorted_text_of(db, sql("TABLE t")), sorted_text_of(db, sql("TABLE plain")));
}

TEST(VersionOfANewWorker, MustBeTheCoordinators) {
  const Cluster cluster({.workers = 1});
  pq::Connection db = cluster.connect();
  allow_other_versions(db);
  db.execute(sql("SELECT cleave.remove_node(1)"));
  cluster.node(1).connect().execute(become(kOlder));
  EXPECT_THAT(error_of(db, cluster.add_statement(1)).detail(),
              AllOf(HasSubstr(kOlder), HasSubstr(version())));
}

using VersionOfScripts = DatabaseTest;

TEST_F(VersionOfScripts, MustBeThatOfTheLoadedLibrary) {
  const std::filesystem::path updates = new_folder();
  std::filesystem::create_directory(updates / version());
  write_file(updates / version() / "step.sql", "");
  install_script(db, fmt::format("{}--98.0", version()),
                 update_script(updates, std::string{version()}));
  install_script(db, "98.0",
                 read_file("src/extension/catalog/version.sql") + unchecked_create_script());
  for (const Sql& statement :
       {become("98.0"), sql("DROP EXTENSION cleave; CREATE EXTENSION cleave VERSION '98.0'")}) {
    const Error error = error_of(db, statement);
    EXPECT_THAT(error.message(), AllOf(HasSubstr("98.0"), HasSubstr(version())));
    EXPECT_THAT(error.hint(), HasSubstr("Restart the server"));
  }
  db.execute(sql("SELECT cleave.flush()"));
}

class VersionInTheWal : public DatabaseTest {
 protected:
  VersionInTheWal() {
    allow_other_versions(db);
    db.execute(sql(R"(
        CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION feed FOR ALL TABLES;
        CREATE FUNCTION run(statement text) RETURNS int LANGUAGE plpgsql
            AS 'BEGIN EXECUTE statement; RETURN 1; END';
        SELECT create_distributed_table('t', 'id', shard_count => 2))"));
  }

  // A statement that has begun is not checked again, so its row gets into the WAL as one that the
  // other version's library has written.
  void insert_under(const char* other) {
    db.execute(sql("INSERT INTO t SELECT run({})", Text{become(other).text()}));
  }
};

TEST_F(VersionInTheWal, OfAnEarlierReleaseIsDecodedBeforeAndAfterTheUpdate) {
  const std::string binary = cdc::create_slot(db, cdc::pgoutput());
  const std::string json = cdc::create_slot(db, cdc::wal2json());
  const auto insert_of = [](int id) {
    return fmt::format(R"({{"action":"I","schema":"public","table":"t","columns":)"
                       R"([{{"name":"id","type":"integer","value":{}}}]}})",
                       id);
  };
  insert_under(kOlder);
  EXPECT_EQ(cdc::changes_in(db, json, cdc::wal2json()), cdc::Messages{insert_of(1)});
  db.execute(update());
  db.execute(sql("INSERT INTO t VALUES (2); DELETE FROM t; INSERT INTO t VALUES (1)"));
  const cdc::Messages changes = cdc::changes_in(db, json, cdc::wal2json());
  ASSERT_EQ(changes.size(), 5U);
  EXPECT_EQ(changes[0], insert_of(1));
  EXPECT_EQ(changes[1], insert_of(2));
  const cdc::Messages messages = cdc::changes_in(db, binary, cdc::pgoutput());
  ASSERT_EQ(messages.size(), 5U);
  EXPECT_EQ(messages.front(), messages.back());
}

TEST_F(VersionInTheWal, OfALaterReleaseStopsEveryDecoder) {
  const std::vector plugins{cdc::pgoutput(), cdc::wal2json(),
                            cdc::Plugin{"cleave", cdc::pgoutput().options}};
  std::vector<std::string> slots;
  slots.reserve(plugins.size());
  for (const cdc::Plugin& plugin : plugins) slots.push_back(cdc::create_slot(db, plugin));
  insert_under(kNewer);
  db.execute(update());
  for (std::size_t at = 0; at < plugins.size(); ++at) {
    const Error error = error_of([&] { cdc::peek(db, slots[at], plugins[at]); });
    EXPECT_EQ(error.state(), sqlstate::kOtherVersion) << plugins[at];
  }
  EXPECT_EQ(text_of(db, sql("TABLE t")), "1");
}

}  // namespace
}  // namespace cleave::test
