#pragma once

// What sync keeps in the target database: offsets, notes and dead letters.

#include "tools/kafka/identity.h"
#include "tools/sync/batch.h"
#include "tools/sync/config/config.h"
#include "tools/sync/marks.h"

namespace cleave::sync {

// The state of the Error for partitions that another reader has claimed since.
inline constexpr SqlState kFenced{"55CL7"};

// The state of the Error for a topic that the stored offsets do not belong to.
inline constexpr SqlState kOtherTopic{"55CL9"};

struct Stored {
  Positions positions;
  kafka::TopicIdentity identity;
  // Those of messages before the positions, which a person may have set back.
  Marks marks;
};

// Creates the tables, or brings them up to date. Throws for those of a later format.
void prepare_ledger(Session& session, const Config& config);

// One reader's hold on partitions of a topic. A later claim of a partition ends it.
class Claim {
 public:
  Claim(const Config& config, const SourceConfig& source, std::string topic);

  // Claims the partitions that the topic has now. Those of a new topic start at the given
  // positions, and those that a known one has gained at zero.
  Stored take(Session& session, const Positions& if_new, const kafka::TopicIdentity& found) const;
  // The reason follows the topic's name.
  Error refusal(std::string_view reason) const;

  // Moves the stored positions in the open transaction, and holds off other claims until it ends.
  // False if they are there already, after a commit whose answer was lost.
  bool advance(Session& session, const Positions& from, const Positions& to) const;

  void store(Session& session, const Marks& marks) const;

  // What one batch has learned about the topic for the next, in its order.
  std::vector<std::string> notes(Session& session, std::string_view subject) const;
  void set_notes(Session& session, std::string_view subject,
                 const std::vector<std::string>& notes) const;

  void add_dead_letter(Session& session, const Record& record, std::string_view cause) const;

  const std::string& topic() const { return topic_; }

 private:
  Marks marks(Session& session) const;

  std::string schema_;
  std::string topic_;
  // The source, the group and the topic.
  Sql scope_;
  Text owner_;
};

}  // namespace cleave::sync
