#pragma once

#include "load/follower.h"
#include "load/shard_loader.h"
#include "move/run.h"

namespace cleave::move {

// Keeps a job's new shards in step with its sources.
class CatchUp {
 public:
  explicit CatchUp(Run& run);

  // Applies all that is committed now, and returns how long that took.
  Duration round();
  // Repeats rounds until one is short, and returns how long that one took.
  Duration get_close();
  // Keeps up at leisure until the deadline.
  void follow_until(Deadline deadline);
  // Applies everything up to the position, unless the deadline comes first.
  bool drain(Lsn position, Deadline deadline) { return follower_.catch_up(position, deadline); }

 private:
  Lsn flush_wal();

  Run* run_;
  pq::ReplicationStream stream_;
  load::ShardLoader loader_;
  load::Follower follower_;
};

}  // namespace cleave::move
