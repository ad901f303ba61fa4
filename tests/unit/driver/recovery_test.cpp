// What a job decides after faults, about its lag, and about sources and targets that differ.

#include <gmock/gmock.h>

#include <random>

#include "core/job/chunks.h"
#include "core/job/comparison.h"
#include "core/job/errors.h"
#include "driver/lag.h"
#include "driver/setbacks.h"

namespace cleave::test {
namespace {

using Response = driver::Setbacks::Response;
using std::chrono::seconds;

constexpr Deadline kDawn{};

TEST(Setbacks, AreRetriedUntilThereHasBeenNoProgressForLong) {
  driver::Setbacks setbacks;
  const auto lose_connection = [&](int at) {
    return setbacks.respond_to(sqlstate::kConnectionFailure, seconds{60}, kDawn + seconds{at});
  };
  EXPECT_EQ(lose_connection(0), Response::retry);
  const Duration first = setbacks.back_off();
  EXPECT_EQ(lose_connection(59), Response::retry);
  EXPECT_EQ(setbacks.back_off(), 2 * first);
  setbacks.forget();
  EXPECT_EQ(lose_connection(100), Response::retry);
  EXPECT_EQ(lose_connection(161), Response::give_up);
}

TEST(Setbacks, ThatLastOrKeepUndoingTheWorkEndTheJob) {
  driver::Setbacks setbacks;
  EXPECT_EQ(setbacks.respond_to(sqlstate::kDiskFull, seconds{60}), Response::give_up);
  for (const Response expected : {Response::start_over, Response::start_over, Response::give_up}) {
    setbacks.forget();
    EXPECT_EQ(setbacks.respond_to(sqlstate::kSlotLost, seconds{60}), expected);
  }
}

TEST(Lag, GrowsOnlyWhenChangesAreAppliedMoreSlowlyThanTheyWereMade) {
  for (const std::uint64_t applied_per_second : {50, 150}) {
    driver::Lag lag;
    std::optional<Duration> growing;
    for (std::uint64_t second = 0; second < 70; ++second) {
      lag.note_end_of_wal(Lsn{100 * second}, kDawn + seconds{second});
      if (second >= 60)
        growing = lag.if_growing(Lsn{applied_per_second * (second - 60)}, kDawn + seconds{second});
    }
    EXPECT_EQ(growing.has_value(), applied_per_second < 100);
  }
}

TEST(ChunkQueue, LeavesOutFinishedBlocksAndTakesAChunkBack) {
  const RelationId one{1};
  const RelationId two{2};
  job::ChunkQueue queue({{one, {}, 10, 1000}, {two, {}, 2, 200}},
                        {{one, {}, 5, 2, 0}, {two, {}, 0, 9, 0}, {one, {}, 0, 3, 0}});
  queue.put_back(queue.next(100));
  std::string blocks;
  while (!queue.empty()) {
    const job::Chunk chunk = queue.next(1000);
    blocks += fmt::format("{}:{}+{} ", chunk.relation.value(), chunk.first_block, chunk.blocks);
  }
  EXPECT_EQ(blocks, "1:3+1 1:4+1 1:7+3 ");
}

// Each key's hash, with the hash of its row.
using Table = std::multimap<std::uint64_t, std::uint64_t>;

job::Comparison compare(const Table& sources, const Table& targets, job::ComparisonLimits limits) {
  return job::compare(
      [&](const job::Focus& focus) {
        job::Digests digests;
        for (const auto& [table, digest] :
             {std::pair{&sources, &digests.sources}, {&targets, &digests.targets}}) {
          for (const auto& [key, row] : *table) {
            if (focus.covers(key))
              (*digest)[focus.chunk_of(key)].add({1, row, {}, std::to_string(key)});
          }
          if (focus.names_keys()) {
            EXPECT_LE(std::ssize(*digest), limits.rows);
          }
        }
        return digests;
      },
      limits);
}

TEST(Comparison, NamesExactlyTheDamagedKeysOrSaysThatThereAreMore) {
  std::mt19937_64 random(5);
  Table sources;
  for (int row = 0; row < 20'000; ++row) sources.emplace(random(), random());
  for (const int damaged : {0, 1, 30, 5000}) {
    Table targets = sources;
    std::set<std::string> keys;
    for (int at = 0; at < damaged; ++at) {
      const auto victim = targets.lower_bound(random() % targets.rbegin()->first);
      keys.insert(std::to_string(victim->first));
      if (at % 2 == 0) {
        targets.erase(victim);
      } else {
        ++victim->second;
      }
    }
    const job::Comparison found = compare(sources, targets, {.rows = 100, .differences = 50});
    EXPECT_EQ(found.source_rows, 20'000);
    EXPECT_EQ(found.cut_short, damaged > 50);
    EXPECT_EQ(found.differences.empty(), damaged == 0);
    for (const job::Difference& each : found.differences) EXPECT_EQ(keys.erase(each.key), 1U);
    EXPECT_EQ(keys.empty(), !found.cut_short);
  }
}

TEST(Comparison, FindsOneLostAmongMoreTwinsThanAPassMayHold) {
  Table sources;
  for (int twin = 0; twin < 500; ++twin) sources.emplace(7, 9);
  Table targets = sources;
  targets.erase(targets.begin());
  const job::Comparison found = compare(sources, targets, {.rows = 100});
  ASSERT_EQ(found.differences.size(), 1U);
  EXPECT_EQ(found.differences[0].problem, job::Difference::Problem::missing);
}

}  // namespace
}  // namespace cleave::test
