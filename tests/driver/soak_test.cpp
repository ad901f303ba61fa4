// Random faults during random reshapes. CLEAVE_SOAK_SEED fixes the choices, not how the processes
// interleave, and CLEAVE_SOAK_FAULTS is the length of the run.

#include <csignal>
#include <iostream>
#include <random>

#include "core/job/fault_point.h"
#include "driver/cable.h"
#include "driver/ordeal.h"
#include "extension/capture/cluster_subscriber.h"
#include "extension/reshard/job_control.h"

namespace cleave::test {
namespace {

class Soak : public Ordeal {
 protected:
  Soak() : Ordeal(2) {
    create_tables(subscriber.db());
    db.execute(sql("CREATE PUBLICATION feed FOR TABLE counters, events"));
    for (int node = 0; node <= workers; ++node) {
      subscriber.subscribe(node, sql("copy_data = false"));
      if (node == 0) continue;
      db.execute(sql("SELECT cleave.update_node({}, '127.0.0.1', {})", node,
                     cables.emplace_back(cluster.node(node).server().port()).port()));
    }
    fill_tables();
  }

  int below(std::size_t limit) { return static_cast<int>(random() % limit); }

  Reshape choose_reshape() {
    const auto shards =
        db.values<ShardId>(sql("SELECT shard_id FROM cleave.shards"
                               " WHERE table_name = 'counters'::regclass ORDER BY 1"));
    if (shards.empty()) return distribute("counters", "id", 1 + below(3));
    if (layout_of(db, "events").empty()) return distribute_with("events", "id", "counters");
    const ShardId shard = shards.at(below(shards.size()));
    const int kind = below(8);
    if (kind == 0) return undistribute(below(2) == 0 ? "counters" : "events");
    if (kind == 1 && shards.size() > 1) return merge_all_shards("counters");
    if (kind == 2) return split(shard);
    if (kind == 3) return split_first_shard_across("counters");
    if (kind > 5) return change_shard_count("counters", static_cast<int>(shards.size()) % 4 + 1);
    const auto node =
        db.value<int>(sql("SELECT node_id FROM cleave.shards WHERE shard_id = {}", shard));
    return {sql("cleave.move_shard"), sql("{}, {}", shard, (node + 1 + below(2)) % 3)};
  }

  // Most often one of the job's.
  std::optional<int> choose_process(int node) {
    const Rows rows = ask(sql("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND "
                              "(application_name ^@ 'cleave job' OR {}) ORDER BY backend_start",
                              below(3) == 0),
                          node);
    const int choice = below(std::max<std::size_t>(rows.size(), 1));
    return rows.empty() ? std::nullopt : std::optional{rows.at(choice).get<int>(0)};
  }

  // Says what it has done, unless it found nothing to strike.
  std::optional<std::string> strike(JobId job) {
    const int node = below(workers + 1);
    const int kind = below(20);
    if (kind < 9) {
      const std::optional<int> pid = choose_process(node);
      if (!pid) return std::nullopt;
      if (kind < 6) {
        if (text_of(ask(sql("SELECT pg_terminate_backend({})", *pid), node)) != "t") return {};
        return fmt::format("terminate {} on node {}", *pid, node);
      }
      if (kill(*pid, SIGKILL) != 0) return std::nullopt;
      wait_until("the server has noticed", [&] { return kill(*pid, 0) != 0; });
      ask(sql("SELECT"), node);
      return fmt::format("kill -9 {} on node {}", *pid, node);
    }
    if (kind < 11) {
      crash(node);
      return fmt::format("crash node {}", node);
    }
    if (kind < 12) {
      cluster.node(node).server().restart();
      return fmt::format("restart node {}", node);
    }
    if (kind < 17) {
      const int end = below(workers);
      Cable& cable = *std::next(cables.begin(), end);
      kind < 15 ? cable.cut_one(random()) : cable.cut_all();
      return fmt::format("cut {} to node {}", kind < 15 ? "a connection" : "everything", end + 1);
    }
    if (kind < 18) {
      subscriber.restart();
      return "restart the subscriber";
    }
    ask(sql("SELECT cleave.pause({})", job));
    ask(sql("SELECT cleave.resume({})", job));
    return "pause and resume";
  }

  bool runs(JobId job) {
    return !ask(sql("SELECT FROM cleave.jobs WHERE job_id = {} AND finished_at IS NULL", job))
                .empty();
  }

  void reshape_under_fire() {
    db = cluster.connect();
    const Sql call = choose_reshape().call_in_background();
    db.execute(sql("SET cleave.verify_before_cutover = {}; SET cleave.max_copy_rate = {}",
                   below(3) == 0, Text{below(3) == 0 ? "200kB" : "0"}));
    std::cout << call.text() << '\n';
    // Left to the clock, nearly every fault would strike the copy.
    const std::string point{job::kFaultPointNames.at(below(job::kFaultPointNames.size()))};
    db.execute(sql("SELECT cleave_internal.stop_at({})", Text{point}));
    const auto job = db.value<JobId>(call);
    wait_until("the job is at " + point, [&] {
      return db.value<bool>(sql("SELECT cleave_internal.stopped_process() IS NOT NULL")) ||
             !runs(job);
    });
    db.execute(sql("SELECT cleave_internal.stop_at(NULL)"));
    for (int left = 1 + below(6), spread = 15; left > 0 && faults < goal; --left, spread = 250) {
      // Not a wait for anything: it picks the moment of the fault.
      std::this_thread::sleep_for(Milliseconds{below(spread)});
      if (!runs(job)) break;
      const std::string state = state_of_job(job);
      if (const std::optional<std::string> fault = strike(job)) {
        std::cout << fmt::format("  {}. {}: {}\n", ++faults, state, *fault);
      }
    }
    wait_until("the job has ended", [&] { return !runs(job); });
    EXPECT_EQ(state_of_job(job), "done");
  }

  void expect_the_subscriber_to_agree() {
    cdc::wait_until_confirmed(cluster, workers);
    for (const Sql& rows :
         {sql("TABLE counters ORDER BY 1"), sql("TABLE events ORDER BY 1, 2, 3")}) {
      EXPECT_TRUE(text_of(subscriber.db(), rows) == text_of(ask(rows))) << rows.text();
    }
  }

  const int seed = from_environment("CLEAVE_SOAK_SEED", 1);
  const int goal = from_environment("CLEAVE_SOAK_FAULTS", 15);
  int faults = 0;
  std::mt19937 random{static_cast<unsigned>(seed)};
  std::list<Cable> cables;
  cdc::ClusterSubscriber subscriber{cluster};
};

TEST_F(Soak, EveryJobFinishesAndNoRowIsLostOrDoubled) {
  std::cout << fmt::format("Seed {}, {} faults\n", seed, goal);
  while (faults < goal && !HasFailure()) {
    start_writers(random());
    ASSERT_NO_THROW(reshape_under_fire());
    wait_for_writes(5);
    stop_writers();
    expect_every_row();
    expect_nothing_left();
    // Otherwise it may still lag when the next job begins.
    if (below(3) == 0 || faults == goal) expect_the_subscriber_to_agree();
  }
}

}  // namespace
}  // namespace cleave::test
