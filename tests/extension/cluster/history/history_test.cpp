// Clients run random transactions, and what they saw must be possible on one server.
// CLEAVE_HISTORY_SEED fixes the choices, not how the processes interleave, and
// CLEAVE_HISTORY_FAULTS is the length of the run with faults.

#include <array>
#include <csignal>
#include <iostream>
#include <list>

#include "driver/cable.h"
#include "driver/ordeal.h"
#include "extension/cluster/history/workloads.h"
#include "extension/reshard/job_control.h"
#include "support/installation.h"
#include "support/sandbox.h"

namespace cleave::test::history {
namespace {

constexpr std::array kLevels{Level::read_committed, Level::repeatable_read, Level::serializable};
constexpr std::array kLevelNames{"ReadCommitted", "RepeatableRead", "Serializable"};
constexpr int kClientsPerWorkload = 3;

const char* name_of(Level level) { return kLevelNames.at(static_cast<int>(level)); }

class Histories : public Ordeal {
 protected:
  Histories() : Ordeal(2) {
    db.execute(sql("{}; {}", bank::create(), lists::create()));
    run(db, distribute("accounts", "branch", 4));
    run(db, distribute_with("lists", "id", "accounts"));
    for (int node = 0; node <= workers; ++node) {
      ask(sql("ALTER SYSTEM SET deadlock_timeout = 50"), node);
      ask(sql("SELECT pg_reload_conf()"), node);
    }
  }

  int below(std::size_t limit) { return static_cast<int>(random() % limit); }

  // The clients work for as long as `meanwhile` takes.
  void check_round(Level level, const std::function<void(const Record&)>& meanwhile) {
    ask(sql("{}; {}", bank::reset(), lists::reset()));
    Record record;
    {
      std::list<std::jthread> clients;
      for (int number = 0; number < 2 * kClientsPerWorkload; ++number) {
        clients.emplace_back([&, number, own_seed = random()](const std::stop_token& stop) {
          Client client(database.address(), level, own_seed, record);
          while (!stop.stop_requested())
            (number % 2 == 0 ? bank::transact : lists::transact)(client);
        });
      }
      EXPECT_NO_THROW(meanwhile(record));
      for (std::jthread& client : clients) client.request_stop();
    }
    stop_writers();
    judge(level, record);
  }

  void judge(Level level, Record& record) const {
    std::map<std::string, std::vector<std::string>> by_kind;
    for (const std::vector<Anomaly>& anomalies :
         {record.anomalies,
          anomalies_in(record.transactions, lists::from(ask(lists::all())), level)}) {
      for (const Anomaly& anomaly : anomalies) by_kind[anomaly.kind].push_back(anomaly.evidence);
    }
    if (const std::optional<std::string> fault = bank::fault_of_totals(ask(bank::total()))) {
      by_kind["wrong total at the end"].push_back(*fault);
    }
    std::cout << fmt::format("Seed {}, {}:", seed, name_of(level));
    for (const auto& [ending, count] : record.endings) std::cout << ' ' << ending << '=' << count;
    std::cout << '\n' << std::flush;
    for (const auto& [kind, evidence] : by_kind) {
      ADD_FAILURE() << fmt::format("{} ({} times), as in:\n{}", kind, evidence.size(), evidence[0]);
    }
  }

  static void wait_for_commits(const Record& record, int count) {
    const int goal = record.commits + count;
    wait_until("the clients go on", [&] { return record.commits >= goal; });
  }

  const int seed = from_environment("CLEAVE_HISTORY_SEED", 1);
  std::mt19937 random{static_cast<unsigned>(seed)};
};

// What the clients and the checker demand is no more than PostgreSQL gives.
TEST_F(Histories, OfPlainTablesPassTheSameChecks) {
  for (const char* table : {"lists", "accounts"}) run(db, undistribute(table));
  for (const Level level : kLevels) {
    check_round(level, [](const Record& record) { wait_for_commits(record, 400); });
  }
}

class History : public Histories, public testing::WithParamInterface<Level> {};

TEST_P(History, IsOneThatASingleServerCouldHave) {
  check_round(GetParam(), [](const Record& record) { wait_for_commits(record, 1200); });
}

INSTANTIATE_TEST_SUITE_P(Levels, History, testing::ValuesIn(kLevels),
                         [](const auto& each) { return name_of(each.param); });

class HistoryWithFaults : public Histories {
 protected:
  HistoryWithFaults() {
    for (int node = 1; node <= workers; ++node) lay_cable(node);
  }

  Server& server(int node) const { return cluster.node(node).server(); }

  void lay_cable(int node) {
    cables.erase(node);
    const Cable& cable = cables.try_emplace(node, server(node).port()).first->second;
    ask(sql("SELECT cleave.update_node({}, '127.0.0.1', {})", node, cable.port()));
  }

  bool job_runs() const {
    return !ask(sql("SELECT FROM cleave.jobs WHERE finished_at IS NULL")).empty();
  }

  // The coordinator gets a shard now and then, and gives it away first.
  void keep_a_job_running() {
    if (job_runs()) return;
    const Rows shards =
        ask(sql("SELECT shard_id, node_id FROM cleave.shards"
                " WHERE table_name = 'accounts'::regclass ORDER BY 2, 1"));
    const Row& shard = shards.at(shards[0].get<int>(1) == 0 ? 0 : below(shards.size()));
    const int from = shard.get<int>(1);
    const int other_worker = from == 0 ? 1 + below(2) : 3 - from;
    const Reshape move{
        sql("cleave.move_shard"),
        sql("{}, {}", shard.get<ShardId>(0), from != 0 && below(5) == 0 ? 0 : other_worker)};
    const Reshape recount = change_shard_count("accounts", shards.size() == 4 ? 3 : 4);
    ask((below(4) == 0 ? recount : move).call_in_background());
  }

  std::vector<int> processes_of(int node) const {
    std::vector<int> pids;
    for (const Row& row : ask(sql("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()"
                                  " AND datname IS NOT NULL ORDER BY backend_start"),
                              node)) {
      pids.push_back(row.get<int>(0));
    }
    return pids;
  }

  void hang(const std::vector<int>& pids) {
    for (const int pid : pids) kill(pid, SIGSTOP);
    // Not a wait for anything: it is the length of the fault.
    std::this_thread::sleep_for(Milliseconds{20 + below(300)});
    for (const int pid : pids) kill(pid, SIGCONT);
  }

  // The data directory becomes what a synchronous standby has: all of the WAL, and no slots.
  void fail_over(int node) {
    server(node).crash();
    cables.erase(node);
    const std::filesystem::path data = server(node).data_directory();
    for (const auto& slot : std::filesystem::directory_iterator(data / "pg_replslot")) {
      std::filesystem::remove_all(slot);
    }
    write_file(data / "standby.signal", "");
    server(node).start();
    // The snapshot of a query for pg_promote() could hold up the replay that it waits for.
    output_of(as_owner_of(data, {"pg_ctl", "promote", "--pgdata", data}));
    if (node != 0) return lay_cable(node);
    ask(sql("SELECT cleave.take_over()"));
  }

  // Says what it has done, unless it found nothing to strike.
  std::optional<std::string> strike() {
    const int node = below(workers + 1);
    const int kind = below(20);
    if (kind < 1) {
      fail_over(node);
      return "failover";
    }
    if (kind < 3) {
      crash(node);
      return "crash";
    }
    if (kind < 9) {
      Cable& cable = cables.at(1 + below(workers));
      kind < 7 ? cable.cut_one(random()) : cable.cut_all();
      return "lost connection";
    }
    const std::vector<int> pids = processes_of(node);
    if (pids.empty()) return std::nullopt;
    const int pid = pids.at(below(pids.size()));
    if (kind < 13) {
      hang(kind < 11 ? pids : std::vector{pid});
      return "hang";
    }
    if (kind < 19) {
      if (text_of(ask(sql("SELECT pg_terminate_backend({})", pid), node)) != "t") return {};
      return "termination";
    }
    if (kill(pid, SIGKILL) != 0) return std::nullopt;
    wait_until("the server has noticed", [&] { return kill(pid, 0) != 0; });
    ask(sql("SELECT"), node);
    return "kill -9";
  }

  void strike_times(int count, const Record& record) {
    while (count > 0) {
      keep_a_job_running();
      if (const std::optional<std::string> fault = strike()) {
        wait_for_commits(record, 10 + below(60));
        ++faults[*fault];
        --count;
      }
    }
    wait_until("the job has ended", [&] { return !job_runs(); });
    wait_for_commits(record, 50);
  }

  std::map<int, Cable> cables;
  std::map<std::string, int> faults;
};

TEST_F(HistoryWithFaults, IsOneThatASingleServerCouldHaveWhileJobsMoveTheShards) {
  const int goal = from_environment("CLEAVE_HISTORY_FAULTS", 12);
  const int per_round = std::clamp<int>(goal / std::ssize(kLevels), 1, 10);
  for (int done = 0; done < goal && !HasFailure(); done += per_round) {
    check_round(kLevels.at(done / per_round % kLevels.size()), [&](const Record& record) {
      strike_times(std::min(per_round, goal - done), record);
    });
  }
  for (const auto& [fault, count] : faults) std::cout << fault << '=' << count << ' ';
  std::cout << "jobs=" << text_of(ask(sql("SELECT count(*) FROM cleave.jobs"))) << '\n';
  EXPECT_EQ(text_of(ask(sql("SELECT job_id, error FROM cleave.jobs WHERE state <> 'done'"))), "");
  if (!HasFailure()) expect_nothing_left();
}

}  // namespace
}  // namespace cleave::test::history
