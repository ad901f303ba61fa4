#pragma once

// What a cluster looks like at one moment. A section is a member of Status, with one function each
// in read.cpp, as_text.cpp and as_json.cpp.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/ids.h"

namespace cleave::status {

// Bytes. Empty when they could not be measured.
using Size = std::optional<std::int64_t>;

struct Node {
  NodeId id;
  std::string host;
  int port = 0;
  double weight = 0;
  bool answers = false;
};

struct Shard {
  ShardId id;
  NodeId node;
  Size size;
};

struct Table {
  std::string name;
  std::vector<Shard> shards;
};

struct Job {
  JobId id;
  std::string kind;
  std::optional<std::string> table{};
  std::string state;
  bool paused = false;
  bool ended = false;
  std::int64_t rows_copied = 0;
  std::optional<std::int64_t> rows_total{};
  Size lag{};
  std::optional<std::string> blocked_by{};
  std::optional<std::string> error{};
  std::int64_t seconds = 0;
};

struct HeldSlot {
  NodeId node;
  std::string slot;
  NodeId awaited_node;
  std::string awaited_slot;
  std::optional<JobId> job;
  std::int64_t seconds = 0;
};

struct Queue {
  NodeId node;
  std::string table;
  std::int64_t batches = 0;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
  std::int64_t broken_batches = 0;
  std::optional<std::string> last_error;
};

struct Status {
  std::string database;
  // The coordinator's clock, in ISO 8601.
  std::string time;
  std::vector<Node> nodes;
  std::vector<Job> jobs;
  std::vector<HeldSlot> held_slots;
  std::vector<Table> tables;
  std::vector<Queue> queues{};
};

// A sum over shards.
struct Total {
  int shards = 0;
  int unknown = 0;
  std::int64_t known_bytes = 0;
  std::int64_t largest = 0;

  void add(const Shard& shard);
  Size size() const;
  // The largest shard over the mean. Empty unless every size is known and one is above zero.
  std::optional<double> skew() const;
};

Total total_of(const Table& table);
Total total_on(NodeId node, const Status& status);

}  // namespace cleave::status
