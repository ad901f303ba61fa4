#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/change/message.h"
#include "tools/feed/event_writer.h"
#include "tools/stream/large_values.h"
#include "tools/stream/net_changes.h"
#include "tools/stream/table_formats.h"

namespace cleave::stream {

// Writes one node's pgoutput messages to a sink, as events.
class Transcriber {
 public:
  Transcriber(NodeId node, const Source& source, Session& catalog, Session& coordinator,
              feed::Sink& sink)
      : source_(source),
        formats_(source, catalog, coordinator),
        large_values_(catalog, coordinator),
        writer_(node, sink) {}

  void take(std::string_view message, Lsn position);
  // Whether the transaction's last message has come. Call finish() until it is over.
  bool committing() const { return commit_.has_value(); }
  // Writes a few of the events that were held back. With the last, returns the commit's end.
  std::optional<Lsn> finish();
  bool in_transaction() const { return in_transaction_; }
  // The connection is gone. The next one sends an unfinished transaction from its start.
  void interrupt();

 private:
  struct Relation {
    std::string description;
    // From its first change on. Partitions are described that never have one under their name.
    std::optional<PublishedTable> table{};
  };

  void describe(RelationId relation, std::string_view description);
  void insert(const change::Insert& change);
  void update(const change::Update& change);
  void remove(const change::Delete& change);
  void truncate(RelationId relation);
  void write_deferred(RelationId relation);
  void require_whole_identity(const PublishedTable& table) const;
  const PublishedTable& table(RelationId relation);
  NetChanges& deferred(RelationId relation);

  const Source& source_;
  TableFormats formats_;
  LargeValues large_values_;
  feed::EventWriter writer_;
  std::map<RelationId, Relation> relations_;
  std::map<RelationId, NetChanges> deferred_;
  bool in_transaction_ = false;
  std::optional<Lsn> commit_;
  Lsn position_;
  // Kept between rows for their memory.
  std::vector<change::Value> old_;
  std::vector<change::Value> row_;
};

}  // namespace cleave::stream
