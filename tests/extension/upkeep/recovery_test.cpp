// Restore points, copies of the coordinator, and reads on its standbys.

#include <gmock/gmock.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "extension/reshard/job_control.h"
#include "extension/upkeep/copies.h"
#include "support/cluster.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

// Each client repeats its statements until this object goes.
class Clients {
 public:
  Clients() = default;
  Clients(const Clients&) = delete;
  Clients& operator=(const Clients&) = delete;
  ~Clients() { stops_ = true; }

  void add(pq::Connection session, std::function<void(Session&, int round)> work) {
    threads_.emplace_back([this, session = std::move(session), work = std::move(work)]() mutable {
      for (int round = 0; !stops_; ++round, ++rounds_) {
        try {
          work(session, round);
        } catch (const Error& error) {
          ADD_FAILURE() << error.message();
          return;
        }
      }
    });
  }

  void let_run(int rounds) const {
    wait_until("the clients go on", [this, goal = rounds_ + rounds] { return rounds_ >= goal; });
  }

 private:
  std::atomic<bool> stops_ = false;
  std::atomic<int> rounds_ = 0;
  std::vector<std::jthread> threads_;
};

// `accounts` is on both workers, and `plain` is its twin on the coordinator.
class Recovery : public ClusterTest {
 protected:
  Recovery() : ClusterTest({.own_servers = ServerOptions{{{"wal_keep_size", "1GB"}}}}) {
    create_bank(db);
  }

  static void create_bank(Session& session) {
    session.execute(sql(R"(
        CREATE TABLE plain (id int PRIMARY KEY, balance int);
        INSERT INTO plain SELECT generate_series(0, 19), 100;
        CREATE TABLE accounts (LIKE plain INCLUDING ALL); INSERT INTO accounts TABLE plain;
        CREATE TABLE steps (n int PRIMARY KEY, serial_number bigserial);
        SELECT create_distributed_table('accounts', 'id', shard_count => 2);
        SELECT create_distributed_table('steps', 'n', colocate_with => 'none', shard_count => 2))"));
  }

  // The two clients use accounts of their own, and so never deadlock.
  static Sql transfer(int client, int round) {
    const int from = 10 * client + round % 10;
    const int to = 10 * client + (round + 3) % 10;
    const Sql change =
        sql("SET balance = balance + CASE id WHEN {} THEN -1 ELSE 1 END"
            " WHERE id IN ({}, {})",
            from, from, to);
    return sql("UPDATE accounts {}; UPDATE plain {}", change, change);
  }
  static void add_transfers(Clients& clients, pq::Connection session, int client) {
    clients.add(std::move(session),
                [client](Session& own, int round) { own.execute(transfer(client, round)); });
  }

  static std::string differences(Session& session) {
    return text_of(session, sql("(TABLE accounts EXCEPT ALL TABLE plain)"
                                " UNION ALL (TABLE plain EXCEPT ALL TABLE accounts)"));
  }

  static void expect_refused(Session& session) {
    for (const Sql& statement : {sql("TABLE accounts"), sql("DELETE FROM accounts WHERE id = 1"),
                                 sql("TRUNCATE accounts"), sql("ALTER TABLE accounts ADD n int")}) {
      EXPECT_THAT(error_of(session, statement).hint(), HasSubstr("SELECT cleave.take_over()"));
    }
  }

  Server& server(int node) { return cluster.node(node).server(); }

  // Until the workers know of all that the coordinator has committed.
  void wait_until_reported() {
    const auto end = db.value<Lsn>(sql("SELECT pg_current_wal_insert_lsn()"));
    db.execute(sql("UPDATE plain SET balance = balance"));
    for (const int node : {1, 2}) {
      pq::Connection there = worker(node);
      wait_until(there, sql("SELECT (label::text[])[3]::pg_lsn >= {} FROM pg_shseclabel"
                            " WHERE provider ~ '^cleave coordinator'",
                            end));
    }
  }

  static Sql point(const std::string& name) {
    return sql("SELECT cleave.create_restore_point({})", Text{name});
  }
};

TEST_F(Recovery, ToAPointUnderLoadHasEveryTransactionWholeInEveryDatabase) {
  db.execute(sql("CREATE DATABASE second"));
  pq::Connection second = server(0).connect("second");
  second.execute(sql("CREATE EXTENSION cleave"));
  for (const int node : {1, 2}) second.execute(cluster.add_statement(node));
  create_bank(second);
  std::array backups{Backup(server(0)), Backup(server(1)), Backup(server(2))};
  const JobId job = run_until_ready(db, split_first_shard("accounts"));
  {
    Clients clients;
    for (const int client : {0, 1}) {
      add_transfers(clients, client == 0 ? cluster.connect() : server(0).connect("second"), client);
    }
    // Each of these commits on one node, after the one before it.
    clients.add(cluster.connect(), [](Session& own, int round) {
      own.execute(sql("INSERT INTO steps VALUES ({})", round));
    });
    clients.let_run(200);
    db.execute(point("it's noon"));
    clients.let_run(200);
  }

  for (const int node : {0, 1, 2}) {
    backups.at(node).start_recovery_to("it''s noon", server(node));
  }
  for (const std::string& name : {database.name(), {"second"}}) {
    pq::Connection restored = backups[0].connect(name);
    EXPECT_THAT(error_of(restored, transfer(0, 0)).hint(), HasSubstr("cleave.update_node()"));
    for (const int node : {1, 2}) {
      restored.execute(
          sql("SELECT cleave.update_node({}, '127.0.0.1', {})", node, backups.at(node).port()));
    }
    EXPECT_EQ(differences(restored), "");
    restored.execute(transfer(0, 0));
  }
  pq::Connection restored = backups[0].connect(database.name());
  EXPECT_EQ(text_of(restored, sql("SELECT count(*) = max(n) + 1, max(serial_number) <"
                                  " nextval('steps_serial_number_seq') FROM steps")),
            "t|t");
  EXPECT_LT(restored.value<int>(sql("SELECT count(*) FROM steps")),
            db.value<int>(sql("SELECT count(*) FROM steps")));
  for (pq::Connection* session : {&restored, &db}) {
    cut_over(*session, job);
    EXPECT_EQ(differences(*session), "");
  }
}

TEST_F(Recovery, AtTheSameAddressesNeedsNoStepAndCompletesWhatWasPrepared) {
  std::array backups{Backup(server(0)), Backup(server(1)), Backup(server(2))};
  pq::Connection first = worker(1);
  const QualifiedName shard{
      "public",
      db.value<std::string>(sql("SELECT relation FROM cleave_internal.shard WHERE (table_name, "
                                "node_id) = ('accounts'::regclass, 1)"))};
  const auto id = first.value<int>(sql("SELECT min(id) FROM {}", shard));
  // As a crash between the decision and COMMIT PREPARED leaves it, and hidden from the resolver.
  const auto gid = db.value<std::string>(sql(
      "BEGIN; UPDATE plain SET balance = 0 WHERE id = {}; INSERT INTO cleave_internal.commit_record"
      " VALUES (1, 'cleave_' || pg_current_xact_id() || '_1_1', false) RETURNING gid",
      id));
  pq::Connection blocker = cluster.connect();
  blocker.send(sql("BEGIN; LOCK cleave_internal.commit_record"));
  wait_until_blocked(db, blocker.backend());
  first.execute(
      sql("BEGIN; SELECT cleave_internal.begin_session();"
          " UPDATE {} SET balance = 0 WHERE id = {}; PREPARE TRANSACTION {}",
          shard, id, Text{gid}));
  db.execute(sql("COMMIT"));
  blocker.finish();
  db.execute(point("before"));
  blocker.execute(sql("COMMIT"));
  wait_until(db, sql("SELECT count(*) = 0 FROM cleave_internal.commit_record"));
  db.execute(sql("DELETE FROM accounts"));

  for (const int node : {0, 1, 2}) server(node).stop();
  for (const int node : {1, 2}) {
    Backup& backup = backups.at(node);
    backup.add_settings(fmt::format("port = {}", server(node).port()));
    backup.start_recovery_to("before", server(node));
  }
  backups[0].start_recovery_to("before", server(0));
  pq::Connection restored = backups[0].connect(database.name());
  EXPECT_EQ(differences(restored), "");
  restored.execute(transfer(0, 0));
  wait_until(restored, sql("SELECT count(*) = 0 FROM cleave_internal.commit_record"));
  wait_until(restored, sql("SELECT run <> '' FROM cleave_internal.installation"));
  backups[0].restart();
  restored = backups[0].connect(database.name());
  EXPECT_EQ(differences(restored), "");
}

TEST_F(Recovery, APointIsRefusedWithTheWayOutAndHoldsUpNobody) {
  EXPECT_THAT(error_of(db, point("")).hint(), HasSubstr("1 to 63 bytes"));
  EXPECT_THAT(error_of(db, point(std::string(64, 'x'))).hint(), HasSubstr("1 to 63 bytes"));
  pq::Connection first = worker(1);
  EXPECT_THAT(error_of(first, point("p")).hint(), HasSubstr("Connect to the coordinator"));
  db.execute(sql("CREATE ROLE clerk LOGIN"));
  pq::Connection clerk = cluster.connect("clerk");
  for (const Sql& call : {point("p"), sql("SELECT cleave.take_over()")}) {
    EXPECT_EQ(error_of(clerk, call).state(), sqlstate::kInsufficientPrivilege);
  }
  server(2).stop();
  const Error down = error_of(db, point("p"));
  EXPECT_THAT(down.detail(), HasSubstr("node 2"));
  EXPECT_THAT(down.hint(), HasSubstr("Start the node"));
  server(2).start();
  db.execute(point("p"));

  // A commit that waits for a standby is in the way, and others pass meanwhile.
  db.execute(sql("ALTER SYSTEM SET synchronous_standby_names = absent"));
  db.execute(sql("SET synchronous_commit = local; SELECT pg_reload_conf()"));
  wait_until(db, sql("SELECT current_setting('synchronous_standby_names') <> ''"));
  db.execute(sql("CHECKPOINT"));
  pq::Connection stalled = cluster.connect();
  stalled.send(transfer(0, 0));
  wait_until(db, sql("SELECT true FROM pg_stat_activity WHERE wait_event = 'SyncRep'"));
  pq::Connection admin = cluster.connect();
  admin.send(sql("SET synchronous_commit = local; {}", point("q")));
  wait_until(first, sql("SELECT true FROM pg_shseclabel WHERE provider ~ '^cleave pass'"));
  for (int round = 0; round < 20; ++round) db.execute(transfer(1, round));
  EXPECT_FALSE(admin.answered());

  // Worker 1 then hangs at the worst moment.
  const auto hung = first.value<int>(
      sql("SELECT pid FROM pg_stat_activity WHERE query ~ 'cleave pass' AND pid <> pg_backend_pid()"
          " AND application_name ~ '^cleave'"));
  pq::Connection other = worker(2);
  wait_until(other, sql("SELECT true FROM pg_shseclabel WHERE provider ~ '^cleave pass'"));
  kill(hung, SIGSTOP);
  db.execute(sql("ALTER SYSTEM RESET synchronous_standby_names"));
  db.execute(sql("SELECT pg_reload_conf()"));
  stalled.finish();
  const Error late = error_of([&] { admin.finish(); });
  kill(hung, SIGCONT);
  EXPECT_THAT(late.detail(), HasSubstr("node 1"));
  EXPECT_THAT(error_of(db, point("q")).hint(), HasSubstr("another name"));
  db.execute(transfer(0, 1));
  EXPECT_EQ(differences(db), "");
}

TEST_F(Recovery, ACloneLeavesTheWorkersAloneUntilItTakesOver) {
  db.execute(sql("CREATE ROLE clerk; GRANT SELECT ON accounts TO clerk"));
  wait_until_reported();
  Backup clone(server(0));
  // The clone has no record of this one.
  db.execute(sql("SELECT cleave_internal.stop_at('swap_decided')"));
  const auto job = db.value<JobId>(move_first_shard("steps", 2).call_in_background());
  wait_until(db, sql("SELECT cleave_internal.stopped_process() IS NOT NULL"));

  clone.start();
  pq::Connection copy = clone.connect(database.name());
  expect_refused(copy);
  EXPECT_THAT(error_of(copy, point("p")).hint(), HasSubstr("take_over"));
  EXPECT_THAT(
      error_of(copy, sql("SELECT cleave.add_node('localhost', {})", server(1).port())).hint(),
      HasSubstr("take_over"));
  copy.execute(sql("ALTER ROLE clerk BYPASSRLS"));
  wait_until("its processes have tried", [&] {
    const std::string log = clone.log();
    return log.find("maintenance failed") != std::string::npos &&
           log.find("errand \"align role\" failed") != std::string::npos;
  });
  EXPECT_EQ(worker(1).value<int>(
                sql("SELECT count(*) FROM pg_roles WHERE rolname = 'clerk' AND rolbypassrls")),
            0);
  db.execute(sql("SELECT cleave_internal.stop_at(NULL)"));
  EXPECT_EQ(wait_for(db, job), "done");
  EXPECT_EQ(
      text_of(db,
              sql("INSERT INTO steps SELECT generate_series(1, 9); SELECT count(*) FROM steps")),
      "9");

  // It lacks the move, so a refusal must leave every worker with the original.
  EXPECT_THAT(error_of(copy, sql("SELECT cleave.take_over()")).detail(), HasSubstr("lacks shard"));
  EXPECT_EQ(differences(db), "");
  db.execute(sql("BEGIN; UPDATE accounts SET balance = 0"));
  copy.execute(sql("SELECT cleave.take_over(force => true)"));
  EXPECT_THAT(error_of(db, sql("COMMIT")).message(), HasSubstr("node"));
  expect_refused(db);
  copy.execute(transfer(0, 0));
  clone.crash();
  clone.start();
  copy = clone.connect(database.name());
  EXPECT_EQ(differences(copy), "");
}

TEST_F(Recovery, FilesThatArePutBackInPlaceStayRefusedHoweverMuchTheyWrite) {
  const std::filesystem::path data = server(0).data_directory();
  const std::filesystem::path saved = data.parent_path() / "saved";
  server(0).stop();
  output_of({"cp", "-a", data, saved});
  server(0).start();
  db = cluster.connect();
  db.execute(sql("UPDATE accounts SET balance = balance"));
  wait_until_reported();
  server(0).stop();

  // Over the same files, as when a disk's snapshot is rolled back.
  std::filesystem::remove_all(data / "pg_wal");
  output_of({"cp", "-a", saved / ".", data});
  server(0).start();
  db = cluster.connect();
  expect_refused(db);
  db.execute(sql("SELECT pg_switch_wal()"));
  server(0).restart();
  db = cluster.connect();
  expect_refused(db);
  db.execute(sql("SELECT cleave.take_over()"));
  server(0).restart();
  db = cluster.connect();
  EXPECT_EQ(differences(db), "");
}

TEST_F(Recovery, AStandbyReadsUnderItsOwnSnapshotAndMustTakeOverOncePromoted) {
  db.execute(sql("CREATE ROLE analyst LOGIN IN ROLE pg_read_all_data"));
  Standby standby(server(0));
  pq::Connection reader = standby.connect(database.name(), "analyst");
  EXPECT_EQ(text_of(reader, sql("SELECT count(*), count(size) FROM cleave.shards")), "4|4");
  pq::Connection admin = standby.connect(database.name());
  {
    Clients clients;
    for (const int client : {0, 1}) add_transfers(clients, cluster.connect(), client);
    for (int round = 0; round < 100; ++round) ASSERT_EQ(differences(reader), "");

    admin.execute(sql("SELECT pg_wal_replay_pause()"));
    wait_until(admin, sql("SELECT pg_get_wal_replay_pause_state() = 'paused'"));
    const std::string before = text_of(reader, sql("TABLE plain ORDER BY id"));
    clients.let_run(301);
    for (const int node : {1, 2}) worker(node).execute(sql("VACUUM accounts"));
    EXPECT_EQ(text_of(reader, sql("TABLE accounts ORDER BY id")), before);
    const std::string dump = output_of({"pg_dump", "--data-only", "--inserts", "--table=accounts",
                                        standby.conninfo(database.name())});
    for (const Row& row : reader.query(sql("TABLE plain"))) {
      EXPECT_THAT(dump,
                  HasSubstr(fmt::format("VALUES ({}, {});", row.get<int>(0), row.get<int>(1))));
    }
    admin.execute(sql("SELECT pg_wal_replay_resume()"));
  }
  EXPECT_THAT(error_of(admin, sql("DELETE FROM accounts WHERE id = 1")).message(),
              HasSubstr("read-only"));
  const auto end = db.value<Lsn>(sql("SELECT cleave_internal.flush_wal()"));
  wait_until(admin, sql("SELECT pg_last_wal_replay_lsn() >= {}", end));
  EXPECT_EQ(differences(admin), "");

  standby.promote();
  expect_refused(admin);
  EXPECT_EQ(differences(db), "");
  admin.execute(sql("SELECT cleave.take_over()"));
  admin.execute(transfer(0, 0));
  EXPECT_EQ(differences(reader), "");
  expect_refused(db);
}

TEST_F(Recovery, AStandbyThatHasYetToReplayAChangeOfATableAsksForARetry) {
  const Standby standby(server(0));
  pq::Connection reader = standby.connect(database.name());
  const auto in_both = [](const Sql& change) {
    return sql("ALTER TABLE accounts {}; ALTER TABLE plain {}", change, change);
  };
  const auto while_paused = [&](const Sql& change, const std::function<void()>& check) {
    reader.execute(sql("SELECT pg_wal_replay_pause()"));
    wait_until(reader, sql("SELECT pg_get_wal_replay_pause_state() = 'paused'"));
    db.execute(change);
    check();
    reader.execute(sql("SELECT pg_wal_replay_resume()"));
    const auto end = db.value<Lsn>(sql("SELECT cleave_internal.flush_wal()"));
    wait_until(reader, sql("SELECT pg_last_wal_replay_lsn() >= {}", end));
    EXPECT_EQ(differences(reader), "") << change.text();
  };
  while_paused(in_both(sql("ADD n int DEFAULT 7")), [&] { EXPECT_EQ(differences(reader), ""); });
  for (const Sql& change :
       {in_both(sql("ALTER balance TYPE int USING balance + 1")),
        sql("{}; {}; {}", in_both(sql("RENAME n TO m")), in_both(sql("RENAME balance TO n")),
            in_both(sql("RENAME m TO balance"))),
        in_both(sql("DROP n")),
        sql("SELECT cleave.split_shard(min(shard_id)) FROM cleave.shards"
            " WHERE table_name = 'accounts'::regclass"),
        sql("TRUNCATE accounts, plain")}) {
    while_paused(change, [&] {
      EXPECT_EQ(error_of(reader, sql("TABLE accounts")).state(), sqlstate::kSerializationFailure)
          << change.text();
    });
  }
}

TEST_F(Recovery, AStandbyWithoutFeedbackReadsTheRightRowsOrAsksForARetry) {
  const Standby standby(server(0), /*gives_feedback=*/false);
  pq::Connection reader = standby.connect(database.name());
  Clients clients;
  for (const int client : {0, 1}) add_transfers(clients, cluster.connect(), client);
  for (int read = 0; read < 100;) {
    try {
      ASSERT_EQ(differences(reader), "");
      ++read;
    } catch (const Error& error) {
      ASSERT_EQ(error.state(), sqlstate::kSerializationFailure) << error.message();
    }
  }
}

}  // namespace
}  // namespace cleave::test
