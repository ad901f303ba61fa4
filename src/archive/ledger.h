#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "archive/disk.h"
#include "archive/partitioner.h"

namespace cleave::archive {

// How far a partition is stored. In Kafka: the next offset. On a node: the last event's commit
// and index.
struct Position {
  std::uint64_t major = 0;
  std::uint64_t minor = 0;

  auto operator<=>(const Position&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Everything that a run must know of the earlier ones. Paths are below the output folder.
struct State {
  // The source and the layout, in words.
  std::string settings;
  // The Kafka cluster whose offsets the positions are. Empty until one has told its id.
  std::string cluster;
  std::map<PartitionId, Position> positions;
  std::map<std::string, std::uint64_t> counts;
  // The topics' folders.
  std::set<std::string> topics;
  // Committed files, from their staged names to their places. Some may be there already.
  std::map<std::string, std::string> moves;
  // Folders that are finished, oldest first. Some may lack their marker or their registration.
  std::deque<std::string> finished;
};

// One source's state, in a folder that Hive and Spark ignore. Saving it is what commits a batch.
class Ledger {
 public:
  // `source` is a relative path. Throws if another process has it, or it had other settings.
  Ledger(const Path& out, const std::string& source, const std::string& settings);

  const Path& out() const { return out_; }
  Path staging() const { return home_ / "staging"; }
  State& state() { return state_; }
  void save() const;
  // Throws if another source writes to this topic's folder.
  void claim(const std::string& topic);

 private:
  void load();

  Path out_;
  std::string source_;
  Path home_;
  File lock_;
  State state_;
};

}  // namespace cleave::archive
