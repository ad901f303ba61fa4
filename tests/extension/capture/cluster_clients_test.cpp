// Subscriptions, pg_recvlogical and psycopg2 follow one table over three nodes, all at once.

#include <array>

#include "extension/capture/cluster_subscriber.h"
#include "extension/capture/counter_load.h"
#include "support/requirements.h"
#include "support/sandbox.h"

namespace cleave::test::cdc {
namespace {

constexpr int kWorkers = 2;

enum class Outage { none, restart, crash };

struct Case {
  const char* name;
  const char* identity;
  const char* subscription;
  Outage outage;
};

std::ostream& operator<<(std::ostream& out, const Case& each) { return out << each.name; }

class CdcClients : public ClusterTest, public testing::WithParamInterface<Case> {
 protected:
  CdcClients() : ClusterTest({.workers = kWorkers, .added = 1, .own_servers = ServerOptions{}}) {
    require_wal2json(db);
    for (Session* session : std::initializer_list<Session*>{&db, &subscriber.db()})
      create_counters(*session);
    db.execute(sql("ALTER TABLE counters REPLICA IDENTITY {}", Sql::verbatim(GetParam().identity)));
    db.execute(sql("CREATE PUBLICATION feed FOR ALL TABLES"));
    subscriber.audit_counters();
    for (const int node : {0, 1}) subscribe(node, sql("create_slot = true"));
    for (const Text& slot : {Text{"recvlogical"}, Text{"psycopg"}}) {
      db.execute(sql("SELECT pg_create_logical_replication_slot({}, 'wal2json')", slot));
    }
    for (const char* slot : {"follower", "recvlogical", "psycopg"}) {
      db.execute(sql("SELECT cleave.spread_slot({})", Text{slot}));
    }
    keep_receivers_running();
  }

  void subscribe(int node, const Sql& slot) {
    subscriber.subscribe(
        node, sql("copy_data = false, {}, {}", slot, Sql::verbatim(GetParam().subscription)));
  }

  void add_second_worker() {
    cluster.add(++workers);
    subscribe(workers, sql("create_slot = false"));
    keep_receivers_running();
  }

  // pg_recvlogical's own loop would wait five seconds. All append to one file, which so has the
  // order in which the changes arrived.
  void keep_receivers_running() {
    for (int node = 0; node <= workers; ++node) {
      if (receivers[node] && receivers[node]->running()) continue;
      receivers[node].emplace(
          Command{"pg_recvlogical", "--start", "--no-loop", "--slot=recvlogical",
                  "--fsync-interval=1", "--status-interval=1", "--option=format-version=2",
                  "--option=include-lsn=on", "--option=include-xids=on", "--file", received,
                  "--dbname", cluster.node(node).conninfo()});
    }
  }

  void run(const char* statement) {
    load->wait_for_changes(40);
    db.execute(Sql::verbatim(statement));
    keep_receivers_running();
  }

  // Just after a cutover, when some of the slots are still held.
  void interrupt(int node) {
    if (GetParam().outage == Outage::none) return;
    Server& server = cluster.node(node).server();
    GetParam().outage == Outage::crash ? server.crash() : server.stop();
    server.start();
    db = cluster.connect();
    keep_receivers_running();
  }

  void catch_up() {
    wait_until_confirmed(cluster, workers, [&] { keep_receivers_running(); });
  }

  // The faults, and then the number of changes.
  std::string replay(const std::filesystem::path& file, bool repeats) {
    return output_of({"/usr/bin/python3", "tests/extension/capture/replay.py", file,
                      database.conninfo(), repeats ? "repeats" : "once"});
  }

  int workers = 1;
  ClusterSubscriber subscriber{cluster};
  std::filesystem::path received = new_folder() / "received";
  std::array<std::optional<Program>, kWorkers + 1> receivers;
  Program psycopg{{"/usr/bin/python3", "tests/extension/capture/follow.py", "psycopg",
                   cluster.node(0).conninfo(), cluster.node(1).conninfo(),
                   cluster.node(2).conninfo()}};
  std::optional<CounterLoad> load;
};

TEST_P(CdcClients, GetEachChangeOnceAndInOrderThroughEveryOperation) {
  load.emplace(database.address());
  run("SELECT create_distributed_table_concurrently('counters', 'id', shard_count => 2)");
  run("TRUNCATE counters");
  // Rows that the load leaves alone.
  constexpr int kOwnChanges = 20;
  run("INSERT INTO counters (id) SELECT generate_series(-10, -1)");
  add_second_worker();
  run("SELECT cleave.rebalance()");
  interrupt(2);
  run("SELECT cleave.split_shard(min(shard_id), 2, '{1,2}') FROM cleave.shards");
  subscriber.db().execute(sql("ALTER TABLE counters ADD late text, ADD brief int"));
  run("ALTER TABLE counters ADD brief int, ADD late text");
  run("SELECT cleave.move_shard(min(shard_id), 0) FROM cleave.shards");
  interrupt(0);
  run("ALTER TABLE counters DROP brief");
  run("UPDATE counters SET late = id, n = n + 1 WHERE id < 0");
  run("SELECT cleave.merge_shards(array_agg(shard_id), 1) FROM cleave.shards WHERE modulus = 4");
  if (GetParam().outage != Outage::none) subscriber.restart();
  run("SELECT alter_distributed_table('counters', shard_count => 3)");
  run("SELECT cleave.drain_node(1)");
  interrupt(1);
  run("SELECT undistribute_table('counters')");
  load->wait_for_changes(40);
  const int written = load->stop() + kOwnChanges;
  catch_up();

  const Sql rows = sql("SELECT id, n, tag, md5(body), late FROM counters ORDER BY id");
  EXPECT_EQ(text_of(subscriber.db(), rows), text_of(db, rows));
  EXPECT_EQ(subscriber.changes_out_of_step(), "");
  const int changes = subscriber.changes();
  if (GetParam().outage == Outage::none) {
    EXPECT_EQ(load->failures(), 0);
    EXPECT_EQ(changes, written);
  } else {
    // A statement that failed may have committed.
    EXPECT_GE(changes, written);
  }
  EXPECT_EQ(replay(received, GetParam().outage != Outage::none), std::to_string(changes));
  const std::filesystem::path printed = new_folder() / "printed";
  write_file(printed, psycopg.output());
  EXPECT_EQ(replay(printed, false), std::to_string(changes));
}

INSTANTIATE_TEST_SUITE_P(
    Cdc, CdcClients,
    testing::Values(Case{"key", "DEFAULT", "streaming, two_phase, binary", Outage::none},
                    Case{"full_with_restarts", "FULL", "binary = false", Outage::restart},
                    Case{"index_with_crashes", "USING INDEX by_tag", "streaming", Outage::crash}),
    [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace cleave::test::cdc
