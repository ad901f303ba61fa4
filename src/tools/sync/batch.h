#pragma once

#include <memory_resource>
#include <span>
#include <vector>

#include "core/base/clock.h"
#include "tools/kafka/position.h"
#include "tools/sync/vocabulary.h"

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
  std::int64_t timestamp = -1;
  // Whether its headers make it a half of a change of key.
  bool marked = false;
};

// What is kept of a decoded message.
struct Change {
  Change() = default;
  explicit Change(const Decoded& decoded)
      : table(decoded.table),
        event(decoded.event),
        time(decoded.time),
        stamp(decoded.stamp),
        half(decoded.half) {}

  const Shape* table = nullptr;
  Event event;
  std::optional<std::chrono::sys_time<Milliseconds>> time;
  std::optional<Stamp> stamp;
  Half half = Half::none;
};

// The message with its detail, and the hint on a line of its own.
std::string cause_of(const Error& error);
// Whether a decoder has failed over the message, and not over a server that it asks.
bool blames_the_message(const Error& error);

struct Entry {
  // With its key and value only where they may be needed for a dead letter.
  Record record;
  Change decoded{};
  // Why it cannot be read, as cause_of() puts it.
  std::optional<std::string_view> fault{};
};

// A pipeline's messages in their order. They are merged only when they are loaded, so that one
// which the database rejects can be singled out.
class Batch {
 public:
  // Copies what the entry points to.
  void add(const Entry& original);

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
