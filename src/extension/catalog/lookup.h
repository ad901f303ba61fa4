#pragma once

// What cleave's catalog says about a relation. Cached, and usable in a decoder.

#include "core/base/ids.h"
#include "core/shard/slice.h"
#include "extension/pg/guard.h"

extern "C" {
#include "access/transam.h"
}

namespace cleave::extension {

struct DistributedTable {
  Oid table;
  std::string distribution_column;
  ColocationId colocation;
  bool default_group;
  // False for a table with partitions of its own, each of which is a distributed table.
  bool holds_shards;
};

struct Shard {
  ShardId id;
  // The table of which this is a direct partition.
  Oid table;
  // InvalidOid when the table's rows are in the shards of its own partitions.
  Oid relation;
  NodeId node;
  Slice slice;
};

std::optional<DistributedTable> find_distributed_table(Oid table);
std::optional<Shard> find_shard(Oid relation);
// In the order of their ids.
std::vector<Shard> shards_of(Oid table);

// Zero on a coordinator, and on a server that is in no cluster.
NodeId this_node();

// Whether the table is kept whole on every node. On a worker: whether it is such a copy.
bool is_reference_table(Oid table);

// The transaction that put the relation's rows in place. A snapshot must see it to see them.
std::optional<FullTransactionId> horizon_of(Oid relation);

// The unfinished job that reshapes the table, or that reads or makes the shard.
std::optional<JobId> job_using(Oid relation);
// Whether a job is still filling the relation, so that it is no part of any table yet.
bool is_scratch_relation(Oid relation);
// Where such a relation is to hold its rows.
std::optional<NodeId> node_of_target(Oid relation);

// Empty for any relation but a stub, be it a shard or a job's target.
std::optional<NodeId> node_of_stub(Oid relation);

}  // namespace cleave::extension
