#include "core/shard/rebalance.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>
#include <numeric>
#include <random>

namespace cleave {
namespace {

// The sizes on node 0, node 1 and so on.
std::vector<ShardGroup> groups_on(const std::vector<std::vector<std::int64_t>>& nodes) {
  std::vector<ShardGroup> groups;
  for (int node = 0; node < std::ssize(nodes); ++node) {
    for (const std::int64_t size : nodes[node]) {
      groups.push_back({ShardId{std::ssize(groups)}, NodeId{node}, size});
    }
  }
  return groups;
}

// Of node 1, node 2 and so on.
Weights weighing(const std::vector<double>& each) {
  Weights weights;
  for (int at = 0; at < std::ssize(each); ++at) weights[NodeId{at + 1}] = each[at];
  return weights;
}

std::string summary_of(const std::vector<ShardGroup>& moves) {
  std::string text;
  for (const ShardGroup& move : moves) text += fmt::format("{}>{} ", move.size, move.node.value());
  return text;
}

std::string rebalanced(const std::vector<std::vector<std::int64_t>>& nodes,
                       const std::vector<double>& weights) {
  return summary_of(plan_rebalance(groups_on(nodes), weighing(weights)));
}

TEST(RebalancePlanner, FillsANewNodeWithTheFewestMoves) {
  EXPECT_EQ(rebalanced({{}, {9, 9, 9}, {9, 9, 9}}, {1, 1, 1}), "9>3 9>3 ");
  EXPECT_EQ(rebalanced({{}, {10, 10, 10, 30}}, {1, 1}), "30>2 ");
}

TEST(RebalancePlanner, FollowsWeights) {
  EXPECT_EQ(rebalanced({{}, {9, 9}, {9, 9}}, {1, 3}), "9>2 ");
  EXPECT_EQ(rebalanced({{5}, {9}, {7}}, {0, 1}), "5>2 9>2 ");
}

TEST(RebalancePlanner, SpreadsEmptyShardsEvenBesideLargeOnes) {
  EXPECT_EQ(rebalanced({{}, {1000, 0, 0, 0, 0}, {1000}}, {1, 1}), "0>2 0>2 ");
}

TEST(RebalancePlanner, MovesNothingForASlightGain) {
  EXPECT_EQ(rebalanced({{}, {100, 101}, {100}, {99}}, {1, 1, 1}), "");
  EXPECT_EQ(rebalanced({{}, {1000, 10, 10}, {990}}, {1, 1}), "");
  EXPECT_EQ(rebalanced({}, {1}), "");
}

TEST(RebalancePlanner, DrainsOnlyTheNodeThatIsNamed) {
  const auto groups = groups_on({{7}, {10, 40}, {90, 90}, {}});
  EXPECT_EQ(summary_of(plan_drain(groups, weighing({1, 1, 1}), NodeId{1})), "10>3 40>3 ");
}

TEST(RebalancePlanner, EndsWithinOneShardOfEveryShareAndThenRests) {
  for (unsigned seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    const int largest = std::array{0, 10, 1'000'000}.at(below(3));
    std::vector<double> each(1 + below(6));
    for (double& weight : each) weight = below(4);
    each[0] += 0.5;
    std::vector<std::vector<std::int64_t>> sizes(each.size() + 1);
    const int occupied = 1 + below(static_cast<int>(sizes.size()));
    for (int count = below(80); count > 0; --count) {
      sizes[below(occupied)].push_back(largest == 0 ? 0 : 1 + below(largest));
    }
    std::vector<ShardGroup> groups = groups_on(sizes);
    Weights weights = weighing(each);

    for (const ShardGroup& move : plan_rebalance(groups, weights)) {
      ASSERT_NE(groups.at(move.shard.value()).node, move.node);
      groups.at(move.shard.value()) = move;
    }
    EXPECT_EQ(summary_of(plan_rebalance(groups, weights)), "");

    std::map<NodeId, double> loads;
    double total = 0;
    for (const ShardGroup& group : groups) {
      ASSERT_GT(weights[group.node], 0);
      const double cost = largest == 0 ? 1 : static_cast<double>(group.size);
      loads[group.node] += cost;
      total += cost;
    }
    const double fair = total / std::accumulate(each.begin(), each.end(), 0.0);
    for (const auto& [node, load] : loads) {
      // The emptiest node is at or below its share, and its weight is at least one half.
      const double slack = 0.6 * std::max(largest, 1) * (1 / weights[node] + 2);
      EXPECT_LE(load / weights[node], std::max(fair * 1.05, fair + slack));
    }
  }
}

}  // namespace
}  // namespace cleave
