#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tools/archive/partitioner.h"
#include "tools/archive/store.h"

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
  // The same for the topic, which gets another id when it is made again.
  std::string topic_id;
  std::map<PartitionId, Position> positions;
  // The WAL position up to which all is stored. The slot is never confirmed beyond it. Zero
  // in a new folder; empty while the slot is being made, and in a state of format 1.
  std::optional<std::uint64_t> reached;
  std::map<std::string, std::uint64_t> counts;
  // The topics' folders.
  std::set<std::string> topics;
  // Committed files, from their staged names to their places. Some may be there already.
  Store::Moves moves;
  // Folders that are finished, oldest first. Some may lack their marker or their registration.
  std::deque<std::string> finished;
};

// One source's state, in a folder that Hive and Spark ignore. Saving it is what commits a batch.
class Ledger {
 public:
  // `source` is a relative path. Throws if another process has it, or it had other settings.
  Ledger(std::unique_ptr<Store> store, const std::string& source, const std::string& settings);

  Store& store() const { return *store_; }
  State& state() { return state_; }
  void save();
  // Throws if another source writes to the folder of one of these topics.
  void claim(const std::vector<std::string>& topics);

 private:
  void claim_one(const std::string& topic) const;
  void load(const std::string& text);

  std::unique_ptr<Store> store_;
  std::string source_;
  std::string saved_;
  State state_;
};

}  // namespace cleave::archive
