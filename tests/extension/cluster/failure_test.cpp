#include <gmock/gmock.h>

#include <csignal>

#include "support/cluster.h"
#include "support/sandbox.h"

namespace cleave::test {

using testing::HasSubstr;

// An account on each worker, and one in a table of the coordinator's.
class Accounts : public ClusterTest {
 protected:
  explicit Accounts(const ClusterOptions& options = {}) : ClusterTest(options) {
    db.execute(
        sql("CREATE TABLE here (balance int); INSERT INTO here VALUES (0);"
            "CREATE TABLE account (id int PRIMARY KEY, balance int);"
            "SELECT create_distributed_table('account', 'id', shard_count => 2)"));
    for (const int node : {1, 2}) {
      ids_[node] = db.value<int>(sql(
          "SELECT min(id) FROM generate_series(1, 50) id JOIN cleave.shards"
          " ON shard_id = get_shard_id_for_distribution_column('account', id) WHERE node_id = {}",
          node));
      db.execute(sql("INSERT INTO account VALUES ({}, 0)", ids_[node]));
    }
  }

  Sql credit(int node) {
    if (node == 0) return sql("UPDATE here SET balance = balance + 1");
    return sql("UPDATE account SET balance = balance + 1 WHERE id = {}", ids_.at(node));
  }
  std::string balances() { return text_of(db, sql("SELECT balance FROM account ORDER BY id")); }
  void wait_on(int node, const Sql& condition) {
    pq::Connection observer = worker(node);
    wait_until(observer, condition);
  }
  void wait_for_event(int node, const std::string& event, bool present = true) {
    wait_on(node,
            sql("SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database()"
                " AND wait_event = {}) = {}",
                Text{event}, present));
  }

 private:
  std::map<int, int> ids_;
};

using NodeLocks = Accounts;

TEST_F(NodeLocks, ADeadlockAcrossNodesFailsTheYoungerTransaction) {
  for (const auto& [older_holds, younger_holds] : {std::pair{1, 2}, std::pair{1, 0}}) {
    pq::Connection older = cluster.connect();
    pq::Connection younger = cluster.connect();
    older.execute(sql("BEGIN; {}", credit(older_holds)));
    younger.execute(sql("BEGIN; {}", credit(younger_holds)));
    older.send(credit(younger_holds));
    EXPECT_EQ(error_of(younger, credit(older_holds)).state(), sqlstate::kDeadlock);
    older.finish();
    older.execute(sql("COMMIT"));
  }
  EXPECT_EQ(text_of(db, sql("SELECT sum(balance) FROM account")), "3");
  EXPECT_THAT(database.log(), HasSubstr("On node 2, process"));
}

TEST_F(NodeLocks, ADeadlockThroughAPreparedPartFailsTheJob) {
  pq::Connection job = cluster.connect();
  pq::Connection application = cluster.connect();
  job.execute(sql("SET application_name = 'cleave job 1'; SELECT cleave_internal.serve('hello')"));
  job.execute(sql("BEGIN; {}", credit(0)));
  application.execute(sql("BEGIN; {}", credit(2)));
  // The job's part on node 1 is made by hand, under a name that the resolver leaves alone.
  const Text name{
      job.value<std::string>(sql("SELECT format('cleave_%s_1_held', pg_current_xact_id())"))};
  pq::Connection first = worker(1);
  first.execute(sql("BEGIN; SELECT FROM account FOR UPDATE; PREPARE TRANSACTION {}", name));
  application.send(credit(1));
  EXPECT_EQ(error_of(job, credit(2)).state(), sqlstate::kDeadlock);
  first.execute(sql("ROLLBACK PREPARED {}", name));
  application.finish();
  application.execute(sql("COMMIT"));
  EXPECT_EQ(balances(), "1\n1");
}

TEST_F(NodeLocks, AJobsNameDoesNotChooseTheVictimOfADeadlock) {
  pq::Connection older = cluster.connect();
  pq::Connection younger = cluster.connect();
  older.execute(sql("SET application_name = 'cleave job 1'; BEGIN; {}", credit(1)));
  younger.execute(sql("BEGIN; {}", credit(2)));
  older.send(credit(2));
  EXPECT_EQ(error_of(younger, credit(1)).state(), sqlstate::kDeadlock);
  older.finish();
  older.execute(sql("COMMIT"));
  EXPECT_EQ(balances(), "1\n1");
}

TEST_F(NodeLocks, AJobLeavesASessionThatOnlyHasItsName) {
  pq::Connection namesake = cluster.connect();
  namesake.execute(
      sql("SELECT set_config('application_name', 'cleave job ' || max(job_id) + 1, false) FROM "
          "cleave.jobs"));
  db.execute(sql("SELECT undistribute_table('account')"));
  EXPECT_EQ(text_of(namesake, sql("SELECT current_setting('application_name') = 'cleave job ' || "
                                  "max(job_id) FROM cleave.jobs")),
            "t");
}

TEST_F(NodeLocks, ALongWaitIsNoDeadlockAndACancelEndsItOnTheWorker) {
  pq::Connection holder = cluster.connect();
  holder.execute(sql("BEGIN; {}", credit(1)));
  pq::Connection waiter = cluster.connect();
  waiter.execute(sql("BEGIN; {}; SAVEPOINT before", credit(2)));
  waiter.send(credit(1));
  wait_on(1, sql("SELECT true FROM pg_stat_activity WHERE datname = current_database()"
                 " AND application_name = 'cleave maintenance' AND query ~ 'pg_blocking_pids'"));
  db.execute(sql("SELECT pg_cancel_backend({})", waiter.backend()));
  EXPECT_EQ(error_of([&] { waiter.finish(); }).state(), sqlstate::kCancelled);
  wait_for_event(1, "transactionid", false);
  waiter.execute(sql("ROLLBACK TO before; COMMIT"));
  holder.execute(sql("COMMIT"));
  EXPECT_EQ(balances(), "1\n1");
}

class NodeCrash : public Accounts {
 protected:
  NodeCrash() : Accounts({.own_servers = ServerOptions{}}) {}

  Server& server(int node) { return cluster.node(node).server(); }

  // A node that waits for a standby which never comes has its commit, or PREPARE, on disk.
  void stall(int node, bool stalls) {
    pq::Connection admin = worker(node);
    const Text standby{stalls ? "absent" : ""};
    admin.execute(sql("ALTER SYSTEM SET synchronous_standby_names = {}", standby));
    admin.execute(sql("SELECT pg_reload_conf()"));
    wait_until(admin, sql("SELECT current_setting('synchronous_standby_names') = {}", standby));
    // The checkpointer passes the setting on.
    admin.execute(sql("CHECKPOINT"));
  }

  pq::Connection commit_until_stalled_on(int node) {
    stall(node, true);
    pq::Connection client = cluster.connect();
    client.send(sql("BEGIN; {}; {}; COMMIT", credit(1), credit(2)));
    wait_for_event(node, "SyncRep");
    wait_for_prepared(1, 1);
    return client;
  }

  void wait_for_prepared(int node, int count) {
    wait_on(node, sql("SELECT count(*) = {} FROM pg_prepared_xacts", count));
  }

  void expect_settled_at(const std::string& expected) {
    wait_for_prepared(1, 0);
    wait_for_prepared(2, 0);
    db = cluster.connect();
    EXPECT_EQ(balances(), expected);
    wait_until(db, sql("SELECT count(*) = 0 FROM cleave_internal.commit_record"));
  }
};

TEST_F(NodeCrash, ATransactionCommitsEverywhereOrNowhere) {
  {
    SCOPED_TRACE(
        "The coordinator crashes after its decision, and one worker stays down for a while.");
    const pq::Connection client = commit_until_stalled_on(0);
    server(0).crash();
    server(2).crash();
    server(0).start();
    stall(0, false);
    wait_for_prepared(1, 0);
    server(2).start();
    expect_settled_at("1\n1");
  }
  {
    SCOPED_TRACE("A worker crashes after the decision.");
    pq::Connection client = commit_until_stalled_on(0);
    server(2).crash();
    stall(0, false);
    client.finish();
    server(2).start();
    expect_settled_at("2\n2");
  }
  {
    SCOPED_TRACE("A worker crashes when it has prepared, before the decision.");
    pq::Connection client = commit_until_stalled_on(2);
    server(2).crash();
    EXPECT_EQ(error_of([&] { client.finish(); }).state(), sqlstate::kConnectionFailure);
    server(2).start();
    stall(2, false);
    expect_settled_at("2\n2");
  }
  {
    SCOPED_TRACE(
        "The coordinator crashes before its decision, and the retry waits for the first try.");
    const pq::Connection client = commit_until_stalled_on(2);
    server(0).crash();
    stall(2, false);
    server(0).start();
    cluster.connect().execute(sql("BEGIN; {}; {}; {}; COMMIT", credit(0), credit(1), credit(2)));
    expect_settled_at("3\n3");
  }
}

TEST_F(NodeCrash, AStatementTimesOutOnAWorkerThatTakesNoCancel) {
  db.execute(credit(2));
  pq::Connection holder = worker(2);
  holder.execute(sql("BEGIN; LOCK account"));
  const int postmaster = std::stoi(read_file(server(2).data_directory() / "postmaster.pid"));
  kill(postmaster, SIGSTOP);
  db.send(sql("SET statement_timeout = 100; {}", credit(2)));
  EXPECT_EQ(error_of([&] { db.finish(); }).state(), sqlstate::kCancelled);
  kill(postmaster, SIGCONT);
  wait_for_event(2, "relation", /*present=*/false);
  holder.execute(sql("COMMIT"));
  db.execute(credit(2));
  EXPECT_EQ(text_of(db, sql("SELECT sum(balance) FROM account")), "2");
}

TEST_F(NodeCrash, AWorkerThatIsDownIsNamedAndTheOthersGoOn) {
  const std::string title = fmt::format("node 2 (127.0.0.1:{})", server(2).port());
  server(2).crash();
  for (const Sql& statement :
       {credit(2), sql("TABLE account"), sql("SELECT cleave.drain_node(2)")}) {
    EXPECT_THAT(error_of(db, statement).message(), HasSubstr(title));
  }
  db.execute(credit(1));
  server(2).start();
  db.execute(credit(2));
  EXPECT_EQ(balances(), "1\n1");

  db.execute(sql("SELECT cleave.drain_node(2)"));
  db.execute(sql("SELECT create_reference_table('here')"));
  server(2).stop();
  EXPECT_THAT(error_of(db, credit(0)).message(), HasSubstr(title));
  db.execute(sql("SELECT cleave.remove_node(2)"));
  db.execute(credit(0));
  server(2).start();
  cluster.add(2);
  pq::Connection second = worker(2);
  EXPECT_EQ(text_of(second, sql("TABLE here")), "1");
}

}  // namespace cleave::test
