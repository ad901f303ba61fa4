#pragma once

#include <functional>
#include <map>
#include <tuple>

#include "core/pq/waiter.h"
#include "tools/archive/batch.h"
#include "tools/archive/finalizer.h"
#include "tools/archive/registrar.h"

namespace cleave::archive {

struct Output {
  std::function<std::unique_ptr<Store>()> open_store;
  std::shared_ptr<const Partitioner> partitioner;
  Compression compression = Compression::none;
  // How long a message may wait for its commit.
  Duration interval = std::chrono::seconds{10};
  std::optional<std::string> on_finish{};
  // Called after each commit.
  std::function<void()> on_commit = [] {};
};

struct Message {
  std::string_view topic;
  PartitionId partition;
  Offset offset;
  // The key, for a tombstone.
  std::string_view text;
  // If there is one, line breaks in the text are JSON's white space.
  std::optional<Time> time;
  bool tombstone = false;
};

// What one source has in an output folder. After an error it must not be used again.
class Archive {
 public:
  // `source` names the state's folder. `origin` is what must stay the same for positions to hold.
  Archive(const Output& output, const std::string& source, const std::string& origin);

  // Committed with the messages. The source keeps its positions here.
  State& state() { return ledger_.state(); }
  std::string address() const { return ledger_.store().address(""); }

  // False when the message was set aside.
  bool add(const Message& message);
  bool full() const { return batch_.full(); }
  bool empty() const { return batch_.empty(); }
  // Saves the state, also without messages. Then finalizes what the progress allows, which must
  // cover all of the source's partitions.
  void commit(std::span<const Progress> progress = {});

  // To be called often.
  void register_some() { registrar_.step(); }
  // Throws if the command fails.
  void register_all(pq::Waiter& waiter);
  // Commits, and reports the counts.
  void close();

 private:
  enum class Shelf { ordinary, late, untimed, encoded, tombstones };

  struct Destination {
    Batch::Draft* draft;
    Shelf shelf;
    std::uint64_t* count;
  };

  struct Topic {
    std::string folder;
    Finalizer finalizer;
    std::map<std::tuple<PartitionId, Shelf, Folder>, Destination> destinations{};
  };

  Topic& topic_in(const std::string& folder);
  void claim_folders();
  Destination& destination_of(const Message& message, Shelf shelf, Folder folder);
  void check_is_new(const Message& message, const std::string& folder,
                    const std::string& other_folder);
  void finalize(std::span<const Progress> progress);

  std::shared_ptr<const Partitioner> partitioner_;
  std::function<void()> on_commit_;
  Ledger ledger_;
  Batch batch_;
  Registrar registrar_;
  std::map<std::string, Topic> by_folder_;
  std::map<std::string, Topic*, std::less<>> by_name_;
  // Of those folders, the ones that are not yet known to be this source's.
  std::vector<std::string> unclaimed_;
  std::map<std::string, std::uint64_t> reported_;
  bool had_files_;
  // The partitions that have had a file in this run.
  std::set<PartitionId> begun_;
  // Where the last message went, as the next is likely to.
  Topic* last_topic_ = nullptr;
  std::string last_name_;
  std::tuple<PartitionId, Shelf, Folder> last_key_;
  Destination* last_destination_ = nullptr;
  std::string line_;
};

// When a source partition's messages were made, as far as finalizing may rely on it: the earliest
// time in its last batch, so that no stray time ahead of the rest finishes a folder.
class PartitionClock {
 public:
  void note(Time time) { pending_ = std::min(time, pending_.value_or(time)); }
  // To be called for each commit.
  std::optional<Time> advance() {
    // A producer whose clock is ahead must not hold the limit back for ever.
    if (pending_) committed_ = std::min(*pending_, now());
    pending_.reset();
    return committed_;
  }

 private:
  std::optional<Time> pending_;
  std::optional<Time> committed_;
};

}  // namespace cleave::archive
