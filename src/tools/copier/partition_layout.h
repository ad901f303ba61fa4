#pragma once

// What the partitions of the user's own are made of. No change is sent when one is truncated,
// attached, detached or dropped, so only this shows that it may have happened.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tools/copier/task.h"

namespace cleave::copier {

// A fact for each partition's attachment, and for each file of rows.
using Facts = std::set<std::string>;

struct PartitionLayout {
  struct Member {
    RelationId relation;
    QualifiedName name;
    // Its attachment. Empty for a shard.
    std::string attachment;
    // Empty unless it has one on the coordinator.
    std::string file;
  };

  // Both empty for a table that has no partitions but shards.
  std::vector<Member> members;
  Facts facts;
  bool has_remote_shards = false;
};

// What a partition's attachment begins with. By itself, it is the fact that the partition had
// changes.
std::string mention_of(RelationId partition);

// Both in the order of the task's tables.
std::vector<PartitionLayout> read_layouts(const Task& task, Session& coordinator,
                                          pq::Waiter& waiter);
// The layouts whose rows the targets are known to have, with the partitions mentioned since.
std::vector<Facts> recorded_layouts(const Task& task, Session& target);

// With `anew`, over what was recorded before.
void record_layouts(const Task& task, Session& coordinator, Session& target, bool anew,
                    pq::Waiter& waiter);
void record_layout(const Task& task, Session& target, int number, const Facts& facts);
// Keeps a partition that comes and goes between two looks from going unnoticed.
void record_mention(const Task& task, Session& target, int number, RelationId partition);

// Whether each table is still as recorded.
bool layouts_are_recorded(const Task& task, Session& coordinator, Session& target,
                          pq::Waiter& waiter);

}  // namespace cleave::copier
