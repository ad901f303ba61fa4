#pragma once

// Every reshape is one thing: these relations become those shards.

#include "core/base/ids.h"
#include "core/base/session.h"
#include "core/shard/slice.h"
#include "extension/pg/guard.h"

namespace cleave::extension {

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
  NodeId node;
  // The relation as the coordinator has it.
  RelationId known_as;
};

struct Target {
  ShardId id;
  // InvalidOid until it is created.
  Oid relation;
  NodeId node;
  Slice slice;
  // Its id after the cutover: that of the source, if the shard only moves.
  ShardId becomes;
};

// As the server lists options: "fillfactor=70".
struct Storage {
  std::vector<std::string> options;
  std::vector<std::string> toast_options;
  std::optional<std::string> clustered_on;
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

  // False when its rows are in its own partitions.
  bool holds_rows = false;
  Storage storage;

  bool moves_rows() const { return holds_rows && !(sources.empty() && targets.empty()); }
  bool is_plain() const { return !sources.empty() && sources.front().relation == table; }
  // The relation whose tablespace and statistics the targets get. A worker may have no source.
  Oid model() const { return sources.empty() ? table : sources.front().relation; }
};

// Parents come before their partitions.
using Plan = std::vector<PlannedTable>;

// Whether this server holds the rows of that node, rather than stubs for them.
bool is_here(NodeId node);
// The other nodes that have sources or targets.
std::set<NodeId> workers_in(const Plan& plan);

void store_plan(JobId job, const Plan& plan);
// `name` says how the other server finds a relation.
void store_plan(Session& session, JobId job, const Plan& plan, const std::function<Sql(Oid)>& name);
// Cached, and usable in a decoder. Empty once the job has cut over.
std::shared_ptr<const Plan> plan_of(JobId job);
void forget_plan(JobId job);

// The plan's table that has the relation among its sources or targets.
const PlannedTable* table_with(const Plan& plan, Oid relation);

}  // namespace cleave::extension
