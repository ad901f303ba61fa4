#include "core/shard/rebalance.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>

#include "core/base/error.h"

namespace cleave {
namespace {

constexpr double kTolerance = 0.05;
// At one half any gain would do, and a large shard would move for the sake of a few bytes.
constexpr double kMargin = 0.6;

double cost_of(const ShardGroup& group) {
  return static_cast<double>(std::max<std::int64_t>(group.size, 1));
}

// Groups on their way to an even spread.
class Spread {
 public:
  Spread(std::vector<ShardGroup*> groups, const Weights& weights) : groups_(std::move(groups)) {
    std::ranges::stable_sort(groups_, std::greater{}, &ShardGroup::size);
    for (const auto& [node, weight] : weights) {
      if (weight > 0) nodes_[node].weight = weight;
    }
    if (nodes_.empty()) throw Error(sqlstate::kInternal, "no node has a weight");
    for (const ShardGroup* group : groups_) {
      if (nodes_.contains(group->node)) nodes_.at(group->node).load += cost_of(*group);
    }
  }

  // The largest go first, so that the small ones fill the gaps.
  void evacuate(std::optional<NodeId> only) {
    for (ShardGroup* group : groups_) {
      if (nodes_.contains(group->node) || only.value_or(group->node) != group->node) continue;
      place(*group, std::ranges::min_element(nodes_, {}, [&](const auto& node) {
                      return node.second.fullness(cost_of(*group) / 2);
                    })->first);
    }
  }

  // Each move is the one that most lowers the sum of load squared over weight, so this ends.
  void even_out(double tolerance) {
    while (!is_even(tolerance)) {
      double best_gain = 0;
      ShardGroup* best = nullptr;
      NodeId destination;
      for (ShardGroup* group : groups_) {
        const double cost = cost_of(*group);
        const Share& from = nodes_.at(group->node);
        for (const auto& [node, to] : nodes_) {
          const double gain = cost * (from.fullness(-cost / 2) - to.fullness(cost / 2));
          if (gain <= best_gain || from.fullness(-cost * kMargin) <= to.fullness(cost * kMargin))
            continue;
          best_gain = gain;
          best = group;
          destination = node;
        }
      }
      if (best == nullptr) return;
      nodes_.at(best->node).load -= cost_of(*best);
      place(*best, destination);
    }
  }

 private:
  struct Share {
    double weight = 0;
    double load = 0;

    double fullness(double extra = 0) const { return (load + extra) / weight; }
  };

  void place(ShardGroup& group, NodeId node) {
    group.node = node;
    nodes_.at(node).load += cost_of(group);
  }

  bool is_even(double tolerance) const {
    Share all;
    for (const auto& [node, share] : nodes_)
      all = {all.weight + share.weight, all.load + share.load};
    return std::ranges::all_of(nodes_, [&](const auto& node) {
      return std::abs(node.second.fullness() - all.fullness()) <= tolerance * all.fullness();
    });
  }

  std::vector<ShardGroup*> groups_;
  std::map<NodeId, Share> nodes_;
};

std::vector<ShardGroup> plan_spread(const std::vector<ShardGroup>& groups, const Weights& weights,
                                    std::optional<NodeId> drained) {
  std::vector<ShardGroup> placed = groups;
  for (const bool empty : {false, true}) {
    std::vector<ShardGroup*> alike;
    for (ShardGroup& group : placed) {
      if ((group.size == 0) == empty) alike.push_back(&group);
    }
    Spread spread(std::move(alike), weights);
    spread.evacuate(drained);
    if (!drained) spread.even_out(empty ? 0 : kTolerance);
  }
  std::vector<ShardGroup> moved;
  for (std::size_t at = 0; at < groups.size(); ++at) {
    if (placed[at] != groups[at]) moved.push_back(placed[at]);
  }
  return moved;
}

}  // namespace

std::vector<ShardGroup> plan_rebalance(const std::vector<ShardGroup>& groups,
                                       const Weights& weights) {
  return plan_spread(groups, weights, std::nullopt);
}

std::vector<ShardGroup> plan_drain(const std::vector<ShardGroup>& groups, Weights weights,
                                   NodeId node) {
  weights.erase(node);
  return plan_spread(groups, weights, node);
}

}  // namespace cleave
