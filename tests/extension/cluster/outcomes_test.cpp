// What a client is told is what has happened, and it is told soon, whatever a worker does.

#include <gmock/gmock.h>

#include <csignal>
#include <future>

#include "extension/upkeep/copies.h"
#include "support/cluster.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

constexpr SqlState kOutcomeUnknown{"08007"};
// Far below the ten seconds for which a worker is otherwise awaited.
constexpr std::chrono::seconds kSoon{6};

class Frozen {
 public:
  explicit Frozen(ProcessId process) : process_(process) { kill(process.value(), SIGSTOP); }
  Frozen(const Frozen&) = delete;
  Frozen& operator=(const Frozen&) = delete;
  ~Frozen() { kill(process_.value(), SIGCONT); }

 private:
  ProcessId process_;
};

// The table `far` is on worker 1, and `plain` gets the rows whose insert has succeeded.
class Outcomes : public ClusterTest {
 protected:
  Outcomes() : ClusterTest({.workers = 1, .own_servers = ServerOptions{}}) {
    db.execute(
        sql("CREATE TABLE plain (id int PRIMARY KEY, n bigserial);"
            "CREATE TABLE far (id int PRIMARY KEY, n bigint, note text);"
            "SELECT create_distributed_table('far', 'id', shard_count => 1)"));
  }

  Server& server(int node) { return cluster.node(node).server(); }
  ProcessId postmaster(int node) {
    return ProcessId{std::stoi(read_file(server(node).data_directory() / "postmaster.pid"))};
  }

  // Once it is there and has nothing to do.
  ProcessId link_of(pq::Connection& session) {
    session.execute(sql("SELECT FROM far"));
    const Sql link =
        sql("FROM pg_stat_activity WHERE application_name = 'cleave ' || {}", session.backend());
    const Text state{db.value<std::string>(
        sql("SELECT state FROM pg_stat_activity WHERE pid = {}", session.backend()))};
    wait_until(there,
               sql("SELECT count(*) = 1 AND bool_and(state = {} AND wait_event = 'ClientRead') {}",
                   state, link));
    return there.value<ProcessId>(sql("SELECT pid {}", link));
  }
  void wait_until_gone(ProcessId link) {
    wait_until(there, sql("SELECT count(*) = 0 FROM pg_stat_activity WHERE pid = {}", link));
  }
  void wait_for_event(int node, const std::string& event) {
    wait_until(node == 0 ? db : there, sql("SELECT true FROM pg_stat_activity WHERE wait_event = {}"
                                           " AND backend_type = 'client backend'",
                                           Text{event}));
  }
  void require_standby(int node, const std::string& standby) {
    pq::Connection admin = worker(node);
    const Text name{standby};
    admin.execute(sql("ALTER SYSTEM SET synchronous_standby_names = {}", name));
    admin.execute(sql("SELECT pg_reload_conf()"));
    wait_until(admin, sql("SELECT current_setting('synchronous_standby_names') = {}", name));
    admin.execute(sql("CHECKPOINT"));
  }

  static Error error_soon(pq::Connection& session) {
    EXPECT_TRUE(session.answered(after(kSoon)));
    return error_of([&] { session.finish(); });
  }
  static Error error_soon(pq::Connection& session, const Sql& statement) {
    const Deadline soon = after(kSoon);
    Error error = error_of(session, statement);
    EXPECT_LT(Clock::now(), soon);
    return error;
  }
  std::string ids_in(const std::string& table) {
    return text_of(db, sql("SELECT id FROM {} ORDER BY id", Identifier{table}));
  }

  pq::Connection there = worker(1);
  pq::Connection client = cluster.connect();
};

TEST_F(Outcomes, AWriteIsThereJustIfItsCancelCameTooLate) {
  link_of(client);
  std::atomic<bool> done = false;
  auto cancels = std::async(std::launch::async, [&, target = client.backend()] {
    pq::Connection other = cluster.connect();
    for (int round = 0; !done; ++round) {
      other.execute(sql("SELECT pg_cancel_backend({}), pg_sleep({} / 1000.0)", target, round % 20));
    }
  });
  int failures = 0;
  for (int id = 0; id < 300 || (failures < 5 && id < 30'000); ++id) {
    try {
      client.execute(id % 2 == 0 ? sql("INSERT INTO far VALUES ({}) RETURNING id", id)
                                 : sql("SELECT; INSERT INTO far VALUES ({})", id));
      db.execute(sql("INSERT INTO plain VALUES ({})", id));
    } catch (const Error& error) {
      EXPECT_EQ(error.state(), sqlstate::kCancelled) << error.message();
      ++failures;
    }
  }
  done = true;
  cancels.get();
  EXPECT_GT(failures, 0);
  EXPECT_EQ(ids_in("far"), ids_in("plain"));
}

TEST_F(Outcomes, AFrozenBackendDoesNotCommitWhenItWakes) {
  for (const bool in_block : {false, true}) {
    if (in_block) client.execute(sql("BEGIN; INSERT INTO far VALUES (1)"));
    const ProcessId link = link_of(client);
    client.execute(sql("SET statement_timeout = 200"));
    {
      const Frozen frozen(link);
      const Sql commit = in_block ? sql("COMMIT") : sql("INSERT INTO far VALUES (1)");
      EXPECT_THAT(error_soon(client, commit).message(), HasSubstr("statement timeout"));
    }
    client.execute(sql("RESET statement_timeout"));
    wait_until_gone(link);
    EXPECT_EQ(ids_in("far"), "");
  }
}

TEST_F(Outcomes, AWorkerThatCannotBeAskedEndsTheSessionAndDoesNotCommitLater) {
  const ProcessId link = link_of(client);
  client.execute(sql("SET statement_timeout = 200"));
  {
    const Frozen frozen_link(link);
    const Frozen frozen_server(postmaster(1));
    EXPECT_EQ(error_soon(client, sql("INSERT INTO far VALUES (1)")).state(), kOutcomeUnknown);
  }
  wait_until_gone(link);
  EXPECT_EQ(ids_in("far"), "");
}

TEST_F(Outcomes, AWriteThatWaitsForALockFailsWhenEitherEndIsTerminated) {
  pq::Connection holder = cluster.connect();
  for (const int node : {1, 0}) {
    const ProcessId link = link_of(client);
    holder.execute(sql("BEGIN; INSERT INTO far VALUES (1)"));
    client.send(sql("INSERT INTO far VALUES (1)"));
    wait_for_event(1, "transactionid");
    worker(node).execute(
        sql("SELECT pg_terminate_backend({})", node == 1 ? link : client.backend()));
    EXPECT_EQ(error_soon(client).state(),
              node == 1 ? sqlstate::kConnectionFailure : sqlstate::kAdminShutdown);
    holder.execute(sql("ROLLBACK"));
    wait_until_gone(link);
    EXPECT_EQ(ids_in("far"), "");
  }
}

TEST_F(Outcomes, ACommitWhoseAnswerIsLostIsNoFailure) {
  // A backend that is terminated while it waits for a standby has committed, and says nothing.
  const auto lose_answer_to = [&](const Sql& statement) {
    const ProcessId link = link_of(client);
    client.send(statement);
    wait_for_event(1, "SyncRep");
    there.execute(sql("SELECT pg_terminate_backend({})", link));
  };
  require_standby(1, "absent");
  lose_answer_to(sql("BEGIN; INSERT INTO far VALUES (1); COMMIT"));
  client.finish();
  lose_answer_to(sql("INSERT INTO far VALUES (2, 7) RETURNING n"));
  EXPECT_EQ(text_of(client.finish()), "7");
  lose_answer_to(
      sql("INSERT INTO far VALUES (3, 7, {}) RETURNING note", Text{std::string(5000, 'x')}));
  const Error end = error_soon(client);
  EXPECT_EQ(end.state(), kOutcomeUnknown);
  EXPECT_THAT(end.message(), HasSubstr("has committed on node 1"));
  EXPECT_EQ(ids_in("far"), "1\n2\n3");
}

TEST_F(Outcomes, AnErrorAfterTheWorkersCommitEndsTheSession) {
  pq::Connection holder = cluster.connect();
  require_standby(0, "absent");
  // It keeps the lock that all who notify need for their commit.
  holder.send(sql("NOTIFY news; INSERT INTO plain VALUES (1, 1)"));
  wait_for_event(0, "SyncRep");
  client.execute(sql("SET synchronous_commit = local"));
  link_of(client);
  client.execute(sql("BEGIN; NOTIFY news; INSERT INTO far VALUES (1)"));
  client.send(sql("COMMIT"));
  wait_for_event(0, "object");
  db.execute(sql("SELECT pg_terminate_backend({})", client.backend()));
  EXPECT_EQ(error_soon(client).state(), kOutcomeUnknown);
  require_standby(0, "");
  holder.finish();
  EXPECT_EQ(ids_in("far"), ids_in("plain"));
}

TEST_F(Outcomes, ATimeoutActsWhileTheLastTransactionsEndIsUnanswered) {
  client.execute(sql("BEGIN"));
  const Frozen frozen(link_of(client));
  client.execute(sql("COMMIT; SET statement_timeout = 200"));
  EXPECT_EQ(error_soon(client, sql("TABLE far")).state(), sqlstate::kCancelled);
  wait_until("another link", [&] {
    try {
      return client.query(sql("TABLE far")).empty();
    } catch (const Error&) {
      return false;
    }
  });
}

TEST_F(Outcomes, ASavepointOutlivesATimeoutOnAFrozenWorker) {
  client.execute(sql("BEGIN; INSERT INTO far VALUES (1); SAVEPOINT before"));
  const ProcessId link = link_of(client);
  client.execute(sql("SET LOCAL statement_timeout = 200"));
  {
    const Frozen frozen(link);
    EXPECT_EQ(error_soon(client, sql("INSERT INTO far VALUES (2), (1)")).state(),
              sqlstate::kCancelled);
    client.execute(sql("ROLLBACK TO before"));
  }
  client.execute(sql("INSERT INTO far VALUES (3); COMMIT"));
  EXPECT_EQ(ids_in("far"), "1\n3");
}

TEST_F(Outcomes, ADecidedTransactionDoesNotWaitForItsFrozenLink) {
  for (const bool is_cancelled : {false, true}) {
    const int id = is_cancelled ? 1 : 0;
    client.execute(
        sql("BEGIN; INSERT INTO far VALUES ({}); INSERT INTO plain VALUES ({})", id, id));
    const ProcessId link = link_of(client);
    require_standby(0, "absent");
    client.send(sql("COMMIT"));
    wait_for_event(0, "SyncRep");
    {
      const Frozen frozen(link);
      require_standby(0, "");
      wait_until(there, sql("SELECT count(*) = 0 FROM pg_prepared_xacts"), kSoon);
      EXPECT_EQ(ids_in("far"), ids_in("plain"));
      if (is_cancelled) {
        db.execute(sql("SELECT pg_cancel_backend({})", client.backend()));
        EXPECT_TRUE(client.answered(after(Milliseconds{2000})));
      }
    }
    client.finish();
    EXPECT_EQ(database.log().find("has not confirmed") != std::string::npos, is_cancelled);
  }
}

TEST_F(Outcomes, ASequenceDoesNotRepeatACommittedValueAfterACrash) {
  const Sql next = sql("SELECT nextval('plain_n_seq')");
  // Its record covers the next values, and nothing flushes it.
  client.execute(sql("BEGIN; {}", next));
  const auto taken = db.value<int>(next);
  db.execute(sql("INSERT INTO far VALUES ({})", taken));
  server(0).crash();
  server(0).start();
  db = cluster.connect();
  EXPECT_GT(db.value<int>(next), taken);
}

TEST_F(Outcomes, AWriteWaitsForStandbysThatLackASequencesRecord) {
  pq::Connection open = cluster.connect();
  require_standby(0, "absent");
  open.execute(sql("BEGIN; SELECT nextval('plain_n_seq')"));
  const Sql insert = sql("INSERT INTO far VALUES (1, nextval('plain_n_seq'))");
  client.execute(sql("SET statement_timeout = 300"));
  EXPECT_EQ(error_soon(client, insert).state(), sqlstate::kCancelled);
  client.execute(sql("RESET statement_timeout; SET synchronous_commit = local"));
  client.execute(insert);
  EXPECT_EQ(ids_in("far"), "1");
}

TEST_F(Outcomes, AStandbyShowsAnAppliedWriteAndRepeatsNoValueOncePromoted) {
  const Standby standby(server(0));
  pq::Connection reader = standby.connect();
  require_standby(0, "*");
  client.execute(sql("SET synchronous_commit = remote_apply"));
  for (int id = 1; id <= 10; ++id) {
    client.execute(sql("INSERT INTO far VALUES ({})", -id));
    EXPECT_EQ(reader.value<int>(sql("SELECT count(*) FROM far")), id);
  }

  const Sql next = sql("SELECT nextval('plain_n_seq')");
  client.execute(sql("BEGIN; {}", next));
  const auto taken = db.value<int>(next);
  db.execute(sql("INSERT INTO far VALUES ({})", taken));
  server(0).crash();
  standby.promote();
  EXPECT_GT(reader.value<int>(next), taken);
}

TEST_F(Outcomes, WritesOnOneWorkerDoNotFlushTheCoordinatorsWal) {
  constexpr int kWrites = 200;
  int flushes = 0;
  for (int id = 0; id < kWrites; ++id) {
    const auto written = db.value<Lsn>(sql("SELECT pg_current_wal_insert_lsn()"));
    client.execute(sql("INSERT INTO far VALUES ({})", id));
    flushes += db.value<int>(sql("SELECT (pg_current_wal_flush_lsn() >= {})::int", written));
  }
  EXPECT_LT(flushes, kWrites / 4);
}

}  // namespace
}  // namespace cleave::test
