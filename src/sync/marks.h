#pragma once

#include <map>

#include "sync/batch.h"

namespace cleave::sync {

// The furthest event of each node of cleave stream in each partition, by which repeats are known.
class Marks {
 public:
  struct Mark {
    Stamp stamp;
    std::chrono::sys_time<Milliseconds> time;
    Offset offset;
  };

  // Another cluster's events may have lower positions, but have later times.
  bool has_seen(const Entry& entry) const {
    const Decoded& event = entry.decoded;
    if (!event.stamp || !event.time) return false;
    const auto known = all.find({entry.record.partition, event.stamp->node});
    return known != all.end() && *event.stamp <= known->second.stamp &&
           *event.time <= known->second.time + kClockSlack;
  }

  void note(const Entry& entry) {
    const Decoded& event = entry.decoded;
    if (event.stamp && event.time)
      all[{entry.record.partition, event.stamp->node}] = {*event.stamp, *event.time,
                                                          entry.record.offset};
  }

  std::map<std::pair<Partition, NodeId>, Mark> all;

 private:
  // Commit times are not quite in the order of the commits.
  static constexpr std::chrono::seconds kClockSlack{1};
};

}  // namespace cleave::sync
