#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/job/chunks.h"
#include "tools/copier/task.h"

namespace cleave::copier {

// A relation that stores rows of a source table: the table itself, a partition or a shard.
struct Heap {
  int table;
  NodeId node;
  QualifiedName name;
  job::FileId file{};
  std::int64_t blocks = 0;
  // With its TOAST table.
  std::int64_t bytes = 0;
  double estimated_rows = 0;
};

// The source as of one snapshot on each node, locked against whatever would move its rows.
// Every view exports its snapshots anew, so they last for as long as any thread does.
class SourceView {
 public:
  // With new slots, if the task follows changes. `target` holds the steward's lease.
  static SourceView take(const Task& task, Session& target, pq::Waiter& waiter);
  // The view that other threads have published. Empty when none of them holds it any more.
  static std::optional<SourceView> join(const Task& task, Session& target, pq::Waiter& waiter);
  void publish(const Task& task, Session& target);

  const std::vector<Heap>& heaps() const { return heaps_; }
  const Heap* find(NodeId node, job::FileId file) const;
  pq::Connection& reader(NodeId node) { return readers_.at(node); }
  // Whether every connection is ready, and still has its snapshot.
  bool intact() const;

 private:
  void pin(const Task& task, Session& present);

  std::map<NodeId, pq::Connection> readers_;
  std::vector<Heap> heaps_;
};

}  // namespace cleave::copier
