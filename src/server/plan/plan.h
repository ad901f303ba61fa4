#pragma once

// Every reshape is one thing: these relations become those shards.

#include "base/ids.h"
#include "server/bridge/guard.h"
#include "shard/slice.h"

namespace cleave::server {

struct Distribution {
  std::string column;
  ColocationId colocation;
  bool default_group;
};

// In a table whose rows are in its own partitions, sources and targets have no relation.
struct Source {
  Oid relation;
  // Empty for a plain table.
  std::optional<ShardId> shard;
  // The replica identity to put back, while the job has made it FULL.
  std::optional<char> own_replica_identity;
};

struct Target {
  ShardId id;
  // InvalidOid until it is created.
  Oid relation;
  NodeId node;
  Slice slice;
};

struct PlannedTable {
  Oid table;
  // Empty when it becomes a plain table, which takes over the storage of its only target.
  std::optional<Distribution> distribution;
  std::vector<Source> sources;
  std::vector<Target> targets;
  // The unique key by which changed rows are found; empty when they are found by their contents.
  std::vector<std::string> key_columns;
  std::string definition;
  // For the owner's functions.
  std::string search_path;

  bool moves_rows() const { return !sources.empty() && sources.front().relation != InvalidOid; }
  bool is_plain() const { return moves_rows() && sources.front().relation == table; }
  // The relation whose storage settings and statistics the targets get.
  Oid model() const { return sources.front().relation; }
};

// Parents come before their partitions.
using Plan = std::vector<PlannedTable>;

void store_plan(JobId job, const Plan& plan);
// Cached, and usable in a decoder. Empty once the job has cut over.
std::shared_ptr<const Plan> plan_of(JobId job);
void forget_plan(JobId job);

// The plan's table that has the relation among its sources or targets.
const PlannedTable* table_with(const Plan& plan, Oid relation);

}  // namespace cleave::server
