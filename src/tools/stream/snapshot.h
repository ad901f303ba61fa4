#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/change/details.h"
#include "tools/feed/sink.h"
#include "tools/stream/source.h"

namespace cleave::stream {

// A replication connection whose transaction sees exactly what its temporary slot does not send.
struct Reader {
  pq::Connection connection;
  Lsn slot_start;
  change::Time taken_at;
};

using Readers = std::map<NodeId, Reader>;

// Changes when rows move between nodes, or a published table is truncated or changes its columns.
std::string layout_of(Session& coordinator, const Source& source);

// The published rows, each from the node whose slot follows it. The tables stay locked against
// cutovers and TRUNCATE until the transaction of the coordinator's reader ends.
class Snapshot {
 public:
  // `layout` is from before the first slot. Throws kStartOver when it has changed since, because
  // the readers would then miss or double rows.
  Snapshot(const Source& source, Session& coordinator, Readers& readers, const std::string& layout,
           pq::Waiter& waiter);

  // Returns once the sink has delivered everything. `supersede` puts a truncate of each table
  // first.
  void deliver(feed::Sink& sink, bool supersede);

 private:
  struct Table {
    feed::TableFormat format;
    std::size_t columns;
    Sql copy;
  };

  void lock_tables(Session& reader);
  void describe_tables(Session& reader);
  void wait_for(feed::Sink& sink);

  const Source& source_;
  Readers& readers_;
  pq::Waiter& waiter_;
  std::vector<Table> tables_;
};

}  // namespace cleave::stream
