// pg_upgrade, to the PostgreSQL in CLEAVE_NEW_SANDBOX or else to the same version.

#include <gmock/gmock.h>

#include "extension/reshard/job_control.h"
#include "extension/upkeep/copies.h"
#include "extension/upkeep/shop.h"
#include "support/cluster.h"
#include "support/installation.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class PgUpgrade : public ClusterTest {
 protected:
  PgUpgrade() : ClusterTest({.workers = 1, .own_servers = ServerOptions{}}) {
    Command initdb{programs_ / "initdb",  "--pgdata",     empty_,
                   "--username=postgres", "--auth=trust", "--encoding=UTF8",
                   "--locale=C.UTF-8",    "--no-sync"};
    constexpr int kFirstWithChecksums = 18;
    if (new_major >= kFirstWithChecksums && old_major < kFirstWithChecksums) {
      initdb.emplace_back("--no-data-checksums");
    }
    output_of(as_owner_of(empty_.parent_path(), initdb));
  }

  // Recent minor releases keep a version among each column's options. pg_upgrade fails on it, with
  // or without cleave, if the new major version's minor release is from before that.
  void drop_column_versions_if_unknown(const Server& server) const {
    if (read_file(programs_ / "postgres").find("pg_attver") != std::string::npos) return;
    for (const std::string& name : server.connect().values<std::string>(
             sql("SELECT datname FROM pg_database WHERE datallowconn"))) {
      server.connect(name).execute(
          sql("UPDATE pg_attribute SET attoptions = NULL WHERE attoptions[1] ~ '^pg_attver='"));
    }
  }

  // The server keeps its address, and is left stopped.
  void upgrade(Server& server) const {
    drop_column_versions_if_unknown(server);
    server.stop();
    const std::filesystem::path data = server.data_directory();
    const std::filesystem::path home = data.parent_path();
    std::filesystem::rename(data, home / "old");
    output_of({"cp", "-a", empty_, data});
    write_file(data / "postgresql.conf",
               fmt::format("{}port = {}\nunix_socket_directories = '{}'\n",
                           read_file(new_sandbox() / "servers/template/postgresql.conf"),
                           server.port(), home.string()));
    const Outcome outcome =
        Program(as_owner_of(home, {"env", "--chdir", home, programs_ / "pg_upgrade", "--link",
                                   "--no-sync", "--username=postgres", "--old-datadir=old",
                                   "--new-datadir=data", "--old-bindir", sandbox() / "bin"}))
            .finish();
    if (outcome.status == 0) return;
    throw std::runtime_error(outcome.output + outcome.errors +
                             output_of({"find", data / "pg_upgrade_output.d", "-name", "*.log",
                                        "-exec", "grep", "-A3", "ERROR", "{}", ";"}));
  }

  const int old_major = major_version_of(sandbox() / "servers/template");
  const int new_major = major_version_of(new_sandbox() / "servers/template");

 private:
  const std::filesystem::path programs_ = new_sandbox() / "bin";
  const std::filesystem::path empty_ = new_folder() / "data";
};

// The coordinator has a second database, which uses no worker.
TEST_F(PgUpgrade, OfEachNodeInTurnKeepsRowsLayoutJobsAndTheQueue) {
  Server& coordinator = database.server();
  Server& worker_server = cluster.node(1).server();
  db.execute(sql("CREATE DATABASE single"));
  pq::Connection single = coordinator.connect("single");
  single.execute(sql("CREATE EXTENSION cleave"));
  std::vector<JobId> jobs;
  std::vector<std::string> layouts;
  for (pq::Connection* session : {&db, &single}) {
    create_shop(*session);
    jobs.push_back(run_until_ready(*session, split_first_shard("customers")));
    session->execute(sql("SELECT cleave.pause({})", jobs.back()));
    // From 17 on, pg_upgrade refuses a slot that has changes left.
    if (old_major < 17) session->execute(trade(1));
    layouts.push_back(distribution_of_shop(*session));
  }
  for (const int node : {0, 1}) {
    if (old_major < 17) break;
    pq::Connection admin = worker(node);
    wait_until(admin, sql("SELECT count(*) = 0 FROM pg_replication_slots WHERE active"));
    admin.execute(sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"));
  }

  upgrade(worker_server);
  worker_server.start();
  if (new_major == old_major) {
    db.execute(trade(2));
  } else {
    EXPECT_THAT(error_of(db, trade(2)).message(),
                HasSubstr(fmt::format("runs PostgreSQL {}, and the coordinator", new_major)));
  }
  worker_server.stop();
  queue_events(db, 10);
  upgrade(coordinator);
  worker_server.start();

  // With no background process, nothing but pg_upgrade itself can have finished the upgrade.
  write_file(coordinator.data_directory() / "postgresql.auto.conf", "max_worker_processes = 0\n");
  coordinator.start();
  db = cluster.connect();
  db.execute(sql(
      "INSERT INTO countries VALUES (9, 'new'); INSERT INTO plain.countries VALUES (9, 'new')"));
  pq::Connection on_worker = worker(1);
  EXPECT_EQ(on_worker.value<int>(sql("SELECT count(*) FROM countries")), 6);
  on_worker.execute(sql("CREATE ROLE before_rename"));
  coordinator.connect("single").execute(
      sql("CREATE ROLE before_rename; ALTER ROLE before_rename RENAME TO after_rename"));
  EXPECT_TRUE(on_worker.value<bool>(sql("SELECT to_regrole('after_rename') IS NOT NULL")));
  EXPECT_THAT(error_of(on_worker, sql("DELETE FROM countries")).message(),
              HasSubstr("on a worker"));
  write_file(coordinator.data_directory() / "postgresql.auto.conf", "");
  coordinator.restart();

  db = cluster.connect();
  single = coordinator.connect("single");
  for (std::size_t at = 0; pq::Connection * session : {&db, &single}) {
    queue_events(*session, 5);
    session->execute(sql("SELECT cleave.flush()"));
    EXPECT_EQ(distribution_of_shop(*session), layouts[at]);
    EXPECT_EQ(differences_in_shop(*session), "");
    session->execute(trade(3));
    session->execute(sql("SELECT cleave.resume({})", jobs[at]));
    cut_over(*session, jobs[at++]);
    EXPECT_EQ(layout_of(*session, "orders"), "2/1 4/0 4/2");
    EXPECT_EQ(text_of(*session, sql("SELECT pubname, pubviaroot FROM pg_publication")), "shop|f");

    // The function has a new OID, and workers must still hear of a change to it.
    session->execute(
        sql("CREATE OR REPLACE FUNCTION rules.tax(amount int) RETURNS int IMMUTABLE RETURN 7"));
    session->execute(trade(4));
    for (const char* schema : {"public", "plain"}) {
      session->execute(
          sql("ALTER TABLE {} ADD n int NOT NULL DEFAULT 1, ALTER country SET NOT NULL",
              QualifiedName{schema, "customers"}));
    }
    run(*session, undistribute("events"));
    EXPECT_EQ(differences_in_shop(*session), "");
    EXPECT_EQ(text_of(*session, sql("BEGIN ISOLATION LEVEL REPEATABLE READ;"
                                    " SELECT count(*) FROM customers WHERE id < 100")),
              "100");
  }
  EXPECT_EQ(on_worker.value<int>(sql("SELECT rules.tax(100)")), 7);
}

TEST_F(PgUpgrade, OfTheCoordinatorKeepsItsWorkersAndOfACopyDoesNotWinThem) {
  create_shop(db);
  wait_until(db, sql("SELECT run <> '' FROM cleave_internal.installation"));
  Backup rehearsal(database.server());
  rehearsal.start();
  pq::Connection copy = rehearsal.connect(database.name());
  wait_until(copy, sql("SELECT run = '' FROM cleave_internal.installation"));
  // Otherwise it keeps whom it follows, and knows the upgraded server by that.
  if (new_major != old_major) {
    upgrade(cluster.node(1).server());
    cluster.node(1).server().start();
  }
  upgrade(rehearsal);
  upgrade(database.server());

  rehearsal.start();
  copy = rehearsal.connect(database.name());
  EXPECT_THAT(error_of(copy, trade(1)).hint(), HasSubstr("take_over"));
  database.server().start();
  db = cluster.connect();
  db.execute(trade(1));
  EXPECT_EQ(differences_in_shop(db), "");
}

}  // namespace
}  // namespace cleave::test
