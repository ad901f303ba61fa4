#pragma once

#include <memory_resource>
#include <span>
#include <vector>

#include "base/clock.h"
#include "format/decode/decoder.h"
#include "kafka/position.h"

namespace cleave::sync {

using kafka::Offset;
using kafka::Partition;
using kafka::Positions;
using kafka::TopicPositions;

struct Record {
  Partition partition;
  Offset offset;
  std::optional<std::string_view> key{};
  std::optional<std::string_view> value{};
};

struct Entry {
  // With its key and value only where they may be needed for a dead letter.
  Record record;
  Decoded decoded{};
  // Why it cannot be read.
  std::optional<std::string_view> fault{};
};

// A pipeline's messages in their order. They are merged only when they are loaded, so that one
// which the database rejects can be singled out.
class Batch {
 public:
  // Copies what the entry points to.
  void add(Entry entry);

  std::span<const Entry> entries() const { return entries_; }
  std::size_t footprint() const { return bytes_ + entries_.size() * sizeof(Entry); }
  Duration age() const { return Clock::now() - began_; }

 private:
  std::string_view keep(std::string_view bytes);

  std::pmr::monotonic_buffer_resource memory_;
  std::vector<Entry> entries_;
  std::size_t bytes_ = 0;
  Deadline began_ = Clock::now();
};

}  // namespace cleave::sync
