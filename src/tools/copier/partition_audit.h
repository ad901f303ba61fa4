#pragma once

#include <deque>

#include "tools/copier/applier.h"
#include "tools/copier/partition_layout.h"

namespace cleave::copier {

// Finds the rows that came or went with a partition. A layout also changes in harmless ways, as by
// VACUUM FULL, so a table whose layout has changed is counted under a snapshot, and must have as
// many rows as the task has left in the target by the transactions that the snapshot sees.
//
// It runs beside the stream of the coordinator.
class PartitionAudit {
 public:
  PartitionAudit(const Task& task, Session& coordinator, Session& target, Applier& applier,
                 pq::Waiter& waiter);

  // The stream has described a table of the task, or else a partition of the last such table.
  void note_table(RelationId relation, int number);
  void note_partition(RelationId relation);
  // Takes each message of the stream.
  void note(std::string_view message);

  // Call when all that was read is applied, up to `loaded`. Throws if a target has gone wrong.
  void step(Lsn loaded);

 private:
  struct Snapshot {
    explicit Snapshot(std::string text);
    bool sees(std::uint32_t xid) const;

    std::uint32_t end = 0;
    std::set<std::uint32_t> running;
  };

  struct Count {
    PartitionLayout layout;
    Facts recorded;
    Snapshot snapshot;
    std::int64_t source_rows;
    // With the changes read so far that the snapshot sees.
    std::int64_t target_rows;
  };

  void begin();
  void examine(int number, const PartitionLayout& layout, const Facts& recorded);
  bool never_written(const std::vector<PartitionLayout::Member>& members);
  bool came_with_rows(const PartitionLayout::Member& partition);
  bool streams_have_passed(Lsn loaded);
  void conclude(int number, const Count& count, const Facts& recorded);
  Count* count_of(RelationId relation);
  Error unfollowed(int number) const;

  const Task& task_;
  Session& coordinator_;
  Session& target_;
  Applier& applier_;
  pq::Waiter& waiter_;
  std::map<RelationId, int> numbers_;
  std::optional<int> last_described_;
  // The latest transactions. A slot sends a commit a moment before snapshots see it.
  std::deque<std::uint32_t> xids_;
  // By table number, until each node's stream has passed its end.
  std::map<int, Count> counts_;
  // The same for tables that have only gained empty partitions, which need no count unless the
  // stream mentions one.
  std::map<int, Facts> grown_;
  std::map<NodeId, Lsn> ends_;
  Deadline next_look_{};
};

}  // namespace cleave::copier
