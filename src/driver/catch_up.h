#pragma once

#include <list>

#include "core/load/follower.h"
#include "core/load/shard_loader.h"
#include "driver/run.h"

namespace cleave::driver {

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
  // Applies all that is committed now, unless the deadline comes first.
  bool drain(Deadline deadline);
  // Applies what each node committed before its position, which must lie ahead, and nothing more.
  void stop_at(const std::map<NodeId, Lsn>& positions);

 private:
  // The changes of one node. A key is on one node at a time, so their order across nodes is free.
  struct Lane {
    Lane(Run& run, NodeId from, std::size_t lanes);

    NodeId node;
    pq::ReplicationStream stream;
    load::ShardLoader loader;
    load::Follower follower;
    Lsn goal;
  };

  Lsn flush_wal(const Lane& lane);
  void set_goals();
  void reach_goals();
  void report_trend();
  bool pursue_goals(Deadline deadline);

  Run* run_;
  std::list<Lane> lanes_;
};

}  // namespace cleave::driver
