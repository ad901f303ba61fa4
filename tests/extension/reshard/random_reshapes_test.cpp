// Random reshapes under random writes. A seed fixes what each writer and the reshaper choose, not
// how they interleave. GTEST_RANDOM_SEED=N runs other seeds.

#include <array>
#include <atomic>
#include <thread>

#include "extension/reshard/inspection.h"
#include "extension/reshard/job_control.h"
#include "extension/reshard/random_writer.h"
#include "support/cluster.h"

namespace cleave::test {
namespace {

constexpr int kReshapes = 14;
constexpr std::array kTables{"accounts", "entries", "events"};

// The parameter is the number of workers.
class RandomReshapes : public ClusterTest, public testing::WithParamInterface<int> {
 protected:
  RandomReshapes() : ClusterTest({.workers = GetParam()}) {}

  void start_writers() {
    for (int number = 0; number < RandomWriter::kWriters; ++number) {
      writers.emplace_back([this, number](const std::stop_token& stop) {
        try {
          RandomWriter writer(database.address(), number, seed, truncation);
          for (; !stop.stop_requested(); ++transactions) writer.write_transaction();
        } catch (const Error& error) {
          ADD_FAILURE() << "writer " << number << " with seed " << seed << ": " << error.state()
                        << " " << error.what() << "\n"
                        << error.detail();
          writer_failed = true;
        }
      });
    }
  }

  void let_writers_work(int count) {
    const int goal = transactions + count;
    wait_until("the writers have gone on", [&] { return transactions >= goal || writer_failed; });
  }

  int below(int limit) { return static_cast<int>(random() % limit); }

  Reshape choose_reshape() {
    const std::string table = fmt::format("live.{}", kTables.at(below(kTables.size())));
    const auto shards = db.values<ShardId>(
        sql("SELECT shard_id FROM cleave.shards WHERE table_name = {}::regclass ORDER BY 1",
            Text{table}));
    if (shards.empty()) {
      const std::string partner = table == "live.entries" ? "live.accounts" : "live.entries";
      const bool colocate = table != "live.events" && !layout_of(db, partner).empty();
      return colocate ? distribute_with(table, "tenant", partner)
                      : distribute(table, "tenant", 1 + below(4));
    }
    const auto siblings = db.values<ShardId>(sql(
        "SELECT unnest(pair) FROM (SELECT array_agg(shard_id) AS pair FROM cleave.shards "
        "WHERE table_name = {}::regclass AND modulus % 2 = 0 "
        "GROUP BY modulus, remainder % (modulus / 2) HAVING count(*) = 2 ORDER BY 1 LIMIT 1) pairs",
        Text{table}));
    const int kind = below(GetParam() == 0 ? 7 : 11);
    if (kind == 7) return split_first_shard_across(table);
    if (kind > 7) {
      return {sql("cleave.move_shard"),
              sql("{}, {}", shards.at(below(std::ssize(shards))), below(GetParam() + 1))};
    }
    if (kind == 0) return undistribute(table);
    if (kind < 3 && !siblings.empty()) {
      return {sql("cleave.merge_shards"), sql("ARRAY[{}]::bigint[]", siblings)};
    }
    const int count = static_cast<int>(shards.size());
    if (kind < 5) return split(shards.at(below(count)));
    return change_shard_count(table, (count + below(3)) % 5 + 1);
  }

  void perform(const Reshape& reshape) {
    const int way = below(4);
    if (way == 0) {
      const auto job = db.value<JobId>(reshape.call_with_manual_cutover());
      let_writers_work(below(30));
      db.execute(sql("SELECT cleave.cancel({})", job));
      EXPECT_EQ(state_of(db, job), "cancelled");
    } else if (way == 1) {
      const JobId job = run_until_ready(db, reshape);
      let_writers_work(40);
      cut_over(db, job);
    } else {
      run(db, reshape);
    }
  }

  void compare_with_plain_tables() {
    // A read across nodes can see a part of a transaction, so writers pause for it.
    const std::unique_lock no_writers(truncation);
    for (const char* table : kTables) {
      const QualifiedName live{"live", table};
      const QualifiedName plain{"plain", table};
      EXPECT_EQ(
          text_of(db, sql("SELECT 'extra', left(r::text, 60) FROM (TABLE {} EXCEPT ALL TABLE {}) r "
                          "UNION ALL "
                          "SELECT 'lost', left(r::text, 60) FROM (TABLE {} EXCEPT ALL TABLE {}) r",
                          live, plain, plain, live)),
          "")
          << table;
    }
  }

  const unsigned seed = GTEST_FLAG_GET(random_seed) * 100 + GetParam();
  std::mt19937 random{seed};
  std::shared_mutex truncation;
  std::atomic<int> transactions = 0;
  std::atomic<bool> writer_failed = false;
  std::vector<std::jthread> writers;
};

TEST_P(RandomReshapes, NoWriteFailsAndTheTablesMatchPlainOnes) {
  db.execute(sql("CREATE EXTENSION amcheck"));
  RandomWriter::create_tables(db, "live");
  RandomWriter::create_tables(db, "plain");
  start_writers();
  let_writers_work(60);

  for (int step = 1; step <= kReshapes && !HasFailure(); ++step) {
    const Reshape reshape = choose_reshape();
    SCOPED_TRACE(fmt::format("seed {}, step {}: {}", seed, step, reshape.call().text()));
    ASSERT_NO_THROW(perform(reshape));
    compare_with_plain_tables();
    EXPECT_EQ(leftovers_in(db), "");
  }

  writers.clear();
  compare_with_plain_tables();
  check_storage(db);
}

INSTANTIATE_TEST_SUITE_P(, RandomReshapes, testing::Values(0, 2));

}  // namespace
}  // namespace cleave::test
