#pragma once

#include <algorithm>
#include <map>

#include "tools/sync/batch.h"

namespace cleave::sync {

// The furthest event of each node of each cleave stream in each partition, by which repeats are
// known.
class Marks {
 public:
  struct Mark {
    Stamp stamp;
    std::chrono::sys_time<Milliseconds> time;
    Offset offset;
  };

  // A source that was made again has lower positions, but later times.
  bool has_seen(const Entry& entry) const {
    const Change& event = entry.decoded;
    if (!event.stamp || !event.time) return false;
    const auto is_behind = [&](std::uint64_t stream) {
      const auto known = all.find({entry.record.partition, stream, event.stamp->node});
      if (known == all.end()) return false;
      const auto& [stamp, time, offset] = known->second;
      return std::tie(event.stamp->commit, event.stamp->index) <=
                 std::tie(stamp.commit, stamp.index) &&
             *event.time <= time + kClockSlack;
    };
    // Version 0.1 did not name its stream.
    return is_behind(event.stamp->stream) || is_behind(0);
  }

  bool knows(Partition partition) const {
    const auto first = all.lower_bound({partition, 0, NodeId{}});
    return first != all.end() && std::get<Partition>(first->first) == partition;
  }

  bool knows_other_stream_than(std::uint64_t stream) const {
    return std::ranges::any_of(all, [&](const auto& mark) {
      return mark.second.stamp.stream != 0 && mark.second.stamp.stream != stream;
    });
  }

  void note(const Entry& entry) {
    const Change& event = entry.decoded;
    if (!event.stamp || !event.time) return;
    all[{entry.record.partition, event.stamp->stream, event.stamp->node}] = {
        *event.stamp, *event.time, entry.record.offset};
  }

  std::map<std::tuple<Partition, std::uint64_t, NodeId>, Mark> all;

 private:
  // Commit times are not quite in the order of the commits.
  static constexpr std::chrono::seconds kClockSlack{1};
};

}  // namespace cleave::sync
