#pragma once

#include <functional>
#include <vector>

#include "core/change/net_change.h"
#include "core/pq/connection.h"

namespace cleave::copier {

// The changes of tables without a key, kept in the target until their transaction ends. Before
// that, rows may share a value that the source checks only then and the target at once.
// Such changes are counts, so their order does not matter.
class Postponed {
 public:
  using Apply = std::function<void(RelationId, const std::vector<change::NetChange>&)>;

  Postponed(pq::Connection& target, pq::Waiter& waiter) : target_(target), waiter_(waiter) {}

  bool empty() const { return empty_; }
  void add(RelationId relation, const std::vector<change::NetChange>& changes);
  void forget(RelationId relation);
  // Passes on their sum in parts of bounded size, every old row before any new one.
  void release(const Apply& apply);

 private:
  pq::Connection& target_;
  pq::Waiter& waiter_;
  bool empty_ = true;
};

}  // namespace cleave::copier
