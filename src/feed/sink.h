#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/error.h"
#include "base/ids.h"
#include "base/lsn.h"
#include "pq/waiter.h"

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
  // JSON. Empty for a truncate and for a table without a key.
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
};

// Where records go. The servers drop a client that falls silent, so a sink does not wait for its
// destination: it buffers, and says when that is enough. Any Error from it is final.
class Sink {
 public:
  // How many records were written before some point.
  using Count = std::uint64_t;

  static constexpr Milliseconds kPollPeriod{5};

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

  bool pending() const { return delivered() < written(); }
};

}  // namespace cleave::feed
