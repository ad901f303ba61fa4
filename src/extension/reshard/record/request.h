#pragma once

#include <string_view>

#include "core/job/record.h"
#include "extension/pg/guard.h"

namespace cleave::extension {

enum class JobKind : std::uint8_t {
  distribute,
  alter,
  undistribute,
  split,
  merge,
  move,
  rebalance,
  drain
};

std::string_view name_of(JobKind kind);

enum class Colocate : std::uint8_t { as_now, by_default, with_none, with_table };

// The arguments that are plain values, apart so that they travel to a worker as they are.
struct RequestOptions {
  JobKind kind = JobKind::distribute;
  Oid role = InvalidOid;
  Oid table = InvalidOid;
  Colocate colocate = Colocate::as_now;
  Oid partner = InvalidOid;
  std::optional<int> shard_count;
  int default_shard_count = 0;
  // To colocated tables for alter, along foreign keys for undistribute.
  std::optional<bool> cascade;
  int parts = 0;
  // Gets weight zero when the job is recorded.
  std::optional<NodeId> drained_node;
  bool require_slots = false;
  bool manual_cutover = false;
  job::PinnedSettings settings;
};

// What a user asks for.
struct Request : RequestOptions {
  std::optional<std::string> column;
  std::vector<ShardId> shards;
  // Where each shard moves to, or where each new one goes. Empty to leave that to the planner.
  std::vector<NodeId> nodes;
  std::string search_path;

  // Only for another process of the same server.
  std::string pack() const;
  static Request unpack(std::string_view bytes);

  // Its right is the right to call the function, not to own tables.
  bool is_for_cluster() const { return kind == JobKind::rebalance || kind == JobKind::drain; }

  // An error with the message 'cannot distribute "orders" by "id"', or its like.
  Error refusal(SqlState state) const;
};

}  // namespace cleave::extension
