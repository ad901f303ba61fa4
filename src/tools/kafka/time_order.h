#pragma once

#include <deque>
#include <vector>

#include "tools/kafka/consumer.h"

namespace cleave::kafka {

// Merges the partitions of one topic by their records' timestamps. When a topic gains partitions,
// keys move between any of them at a moment that Kafka does not record, and only time tells which
// of a key's messages is the later.
class TimeOrder {
 public:
  // Nothing passes until this partition has shown what comes next, or is at `end`.
  void open(Partition partition, Offset from, std::optional<Offset> end);
  // Drops what is buffered of it, and waits for it no more.
  void close(Partition partition);

  // Copies it. Those of a closed partition are dropped.
  void add(const Delivery& delivery);
  bool can_take() const { return bytes_ > 0 && awaited_ == 0; }
  // Valid until the next call of any kind. It has no topic.
  std::optional<Delivery> take();
  // Whether another partition has a message with the timestamp of the one that was taken last.
  bool tied() const { return tied_; }

  // Whether all that Kafka had has been taken.
  bool at_rest() const { return awaited_ == 0 && bytes_ == 0; }
  std::size_t bytes() const { return bytes_; }
  std::size_t bytes(Partition partition) const { return lanes_.at(partition.value()).bytes; }
  // The offset that follows what was added.
  Offset next_of(Partition partition) const { return lanes_.at(partition.value()).next; }

 private:
  struct Buffered {
    Delivery::Kind kind;
    bool marked;
    bool has_key;
    bool has_value;
    std::uint32_t key_size;
    // Of the key and the value, or of the cause.
    std::uint32_t size;
    Offset offset;
    std::int64_t timestamp;

    std::size_t footprint() const { return sizeof(Buffered) + size; }
  };

  struct Lane {
    bool open = false;
    // Whether Kafka had no more, as of the last delivery that was taken.
    bool idle = true;
    Offset next;
    std::optional<Offset> end;
    std::size_t bytes = 0;
    std::deque<Buffered> buffered;
    // Their texts, of which none spans two blocks, and how much of the first block is taken.
    std::deque<std::string> blocks{};
    std::size_t taken = 0;

    bool awaited() const { return !idle && buffered.empty(); }
  };

  void choose_lane();
  std::string_view take_text(Lane& lane, std::size_t size);

  std::vector<Lane> lanes_;
  // The timestamp at the front of each lane.
  std::vector<std::int64_t> fronts_;
  // The first of the lanes with the oldest front, where that is known without a search.
  std::optional<std::size_t> first_;
  int awaited_ = 0;
  std::size_t bytes_ = 0;
  std::optional<std::int64_t> crowded_;
  bool tied_ = false;
  // The block that was used up last.
  std::string spent_;
};

}  // namespace cleave::kafka
