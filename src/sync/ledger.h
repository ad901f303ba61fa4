#pragma once

// What sync keeps in the target database: offsets and dead letters.

#include "sync/batch.h"
#include "sync/config/config.h"
#include "sync/marks.h"

namespace cleave::sync {

// The state of the Error for partitions that another reader has claimed since.
inline constexpr SqlState kFenced{"55CL7"};

// Creates the tables where they are missing. Throws for those of another format.
void prepare_ledger(Session& session, const Config& config);

// One reader's hold on partitions of a topic. A later claim of a partition ends it.
class Claim {
 public:
  Claim(const Config& config, const SourceConfig& source, std::string topic);

  // Returns the stored positions, which for new partitions are the given ones.
  Positions take(Session& session, const Positions& if_new) const;

  // Moves the stored positions in the open transaction, and holds off other claims until it ends.
  // False if they are there already, after a commit whose answer was lost.
  bool advance(Session& session, const Positions& from, const Positions& to) const;

  // Those of messages before the stored positions, which a person may have set back.
  Marks marks(Session& session) const;
  void store(Session& session, const Marks& marks) const;

  void add_dead_letter(Session& session, const Record& record, std::string_view cause) const;

  const std::string& topic() const { return topic_; }

 private:
  std::string schema_;
  std::string topic_;
  // The source, the group and the topic.
  Sql scope_;
  Text owner_;
};

}  // namespace cleave::sync
