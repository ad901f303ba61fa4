#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "core/base/error.h"
#include "core/base/ids.h"
#include "core/base/lsn.h"
#include "core/pq/waiter.h"

namespace cleave::feed {

// The state of every Error that a sink raises once it is set up.
inline constexpr SqlState kUndeliverable{"58CL1"};

enum class Operation : char {
  read = 'r',
  create = 'c',
  update = 'u',
  remove = 'd',
  truncate = 't'
};

// One event, ready to be sent.
struct Record {
  Operation operation;
  std::string_view topic;
  // JSON. Empty for a table without a key.
  std::string_view key;
  // For the two halves of an update that changed the key: the key of the other half.
  std::string_view other_key;
  // JSON, on one line.
  std::string_view value;
  // When the change was committed, or the snapshot taken.
  std::chrono::sys_time<std::chrono::milliseconds> time;
  // A repeat has the same position as the first time. On each node, positions only rise.
  NodeId node{};
  Lsn commit{};
  std::uint64_t index = 0;
  // The table after which the topic is named. Empty if the user chose the topic.
  std::string_view owner{};
};

// Whose records a sink gets.
struct StreamName {
  // As in each event's source.stream. It differs on a server that was restored from a dump.
  std::string id;
  std::string database;
  std::string slot;
  std::string prefix;
  // Stands for the id and the address. Servers that were cloned from one image share an id.
  std::string place{};
};

// What an earlier run of a stream with this database's and slot's name has left in a sink.
struct Bookmark {
  // No later position of the coordinator's slot was confirmed.
  Lsn position;
  // False if the position is of another server's or database's WAL.
  bool same_source = true;
  // Whether the user has removed the records since.
  bool emptied = false;
  // The topics that had its records, and were deleted since.
  std::set<std::string> deleted_topics{};
};

// Where records go. The servers drop a client that falls silent, so a sink does not wait for its
// destination: it buffers, and says when that is enough. Any Error from it is final.
class Sink {
 public:
  // How many records were written before some point.
  using Count = std::uint64_t;

  static constexpr Milliseconds kPollPeriod{5};
  static constexpr Milliseconds kBookmarkPeriod{250};

  virtual ~Sink() = default;

  // Takes the record, also when full. Records of one topic and key keep their order.
  virtual void write(const Record& record) = 0;
  // Sends what can be sent now.
  virtual void send() = 0;

  virtual bool full() const = 0;
  virtual Count written() const = 0;
  // This many of the first records are safe, whatever becomes of this process.
  virtual Count delivered() const = 0;
  // What to wait on before the next send(). Pending records also need one every kPollPeriod.
  virtual std::optional<pq::Watch> watch() const { return std::nullopt; }

  // Whether records are told apart by their topics alone, so that each table needs its own.
  virtual bool has_topics() const { return true; }
  // Called once, before anything is written.
  virtual std::optional<Bookmark> recall(const StreamName& /*stream*/) { return std::nullopt; }
  // Sees to it that the position gets into the bookmark, soon or at once, and returns the last that
  // is safely there. A slot is confirmed no further, so one that is further was moved by others.
  virtual Lsn remember(Lsn position, bool /*at_once*/) { return position; }

  bool pending() const { return delivered() < written(); }
};

}  // namespace cleave::feed
