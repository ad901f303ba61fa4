#pragma once

#include <map>
#include <optional>
#include <vector>

#include "change/message.h"
#include "feed/event_writer.h"
#include "stream/table_formats.h"

namespace cleave::stream {

// Writes one node's pgoutput messages to a sink, as events.
class Transcriber {
 public:
  Transcriber(NodeId node, const feed::StreamFormat& format, Session& catalog, Session& coordinator,
              feed::Sink& sink)
      : truncates_(format.truncates), formats_(format, catalog, coordinator), writer_(node, sink) {}

  // For a commit, returns the position after it.
  std::optional<Lsn> take(std::string_view message, Lsn position);
  bool in_transaction() const { return in_transaction_; }
  // The connection is gone. The next one sends an unfinished transaction from its start.
  void interrupt() { in_transaction_ = false; }

 private:
  void write(const change::Message& message);
  const feed::TableFormat& table(RelationId relation) const;

  bool truncates_;
  TableFormats formats_;
  feed::EventWriter writer_;
  std::map<RelationId, feed::TableFormat> tables_;
  bool in_transaction_ = false;
  // Kept between rows for their memory.
  std::vector<change::Value> old_;
  std::vector<change::Value> row_;
};

}  // namespace cleave::stream
