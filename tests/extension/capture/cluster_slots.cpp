#include "extension/capture/cluster_slots.h"

#include <algorithm>

namespace cleave::test::cdc {

Lsn mark(Session& session) { return session.value<Lsn>(sql("SELECT pg_current_wal_flush_lsn()")); }

ClusterSlot::ClusterSlot(std::vector<pq::Connection>& sessions, Plugin plugin)
    : sessions_(&sessions), plugin_(std::move(plugin)), name_(create_slot(sessions[0], plugin_)) {
  sessions[0].execute(sql("SELECT cleave.spread_slot({})", Text{name_}));
}

Messages ClusterSlot::drain(Messages (*read)(Session&, const std::string&, const Plugin&)) const {
  std::vector<Lsn> ends;
  ends.reserve(sessions_->size());
  for (pq::Connection& session : *sessions_) ends.push_back(mark(session));
  Messages messages;
  wait_until("every node's slot is read to its end", [&] {
    bool complete = true;
    for (std::size_t node = 0; node < ends.size(); ++node) {
      pq::Connection& session = (*sessions_)[node];
      std::ranges::move(read(session, name_, plugin_), std::back_inserter(messages));
      complete &= session.value<bool>(
          sql("SELECT confirmed_flush_lsn >= {} FROM pg_replication_slots WHERE slot_name = {}",
              ends[node], Text{name_}));
    }
    return complete;
  });
  return messages;
}

std::vector<pq::Connection> connect_to_each(const Cluster& cluster, int workers) {
  std::vector<pq::Connection> sessions;
  for (int node = 0; node <= workers; ++node) sessions.push_back(cluster.node(node).connect());
  return sessions;
}

}  // namespace cleave::test::cdc
