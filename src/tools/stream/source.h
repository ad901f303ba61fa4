#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/pq/connection.h"
#include "tools/feed/table_format.h"
#include "tools/stream/topics.h"

namespace cleave::stream {

// What to follow.
struct Source {
  // The coordinator, or a plain server.
  pq::Address address;
  std::string publication;
  // The same on every node.
  std::string slot;
  feed::StreamFormat format;
  // Each is SCHEMA.TABLE=TOPIC.
  std::vector<std::string> chosen_topics{};
  // Set by follow().
  std::shared_ptr<Topics> topics{};
};

using Nodes = std::map<NodeId, pq::Address>;

// With the program's defaults for what the user left open.
pq::Address with_defaults(pq::Address address);
// Fixes the formats of values, and lifts the site's timeouts.
void prepare_session(Session& session);
// Prepared, and with the server's warnings shown to the user.
pq::Connection open_session(const pq::Address& address, pq::Waiter& waiter);

// A connection for statements that may run twice. It is made when needed, and again when lost.
class LazySession final : public Session {
 public:
  LazySession(pq::Address address, pq::Waiter& waiter)
      : address_(std::move(address)), waiter_(&waiter) {}

  Rows query(const Sql& statement) override;

 private:
  pq::Address address_;
  pq::Waiter* waiter_;
  std::optional<pq::Connection> connection_;
};

// Throws, with the remedy, unless the source's publication can be followed from this session.
void check_source(Session& coordinator, const Source& source);
// Throws if the server turns the role's replication connections away, which later would be retried
// as an outage. `address` is where the session is.
void check_may_replicate(Session& session, const pq::Address& address);
// Names the database among all others. A standby that takes over has the same; a restored dump has
// not.
std::string identity_of(Session& session);
// Where the WAL ends now. All of it will be flushed, and so be sent to the slots' readers.
Lsn drain_point(Session& node);
bool has_cleave(Session& session);
// The coordinator too. A worker is reached as the source is, but for its host and port.
Nodes nodes_of(Session& coordinator, const Source& source);
// Throws when the session's database is another node, or none.
void check_is_node(Session& session, NodeId node);

// A WITH clause whose `member` lists the published tables and all their partitions.
Sql with_published_relations(const Source& source);
bool holds_published_shards(Session& coordinator, const Source& source, NodeId node);

}  // namespace cleave::stream
