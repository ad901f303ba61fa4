#pragma once

#include "extension/capture/slot.h"
#include "support/cluster.h"

namespace cleave::test::cdc {

// A position on the session's node that lies after all that is committed there.
Lsn mark(Session& session);

// A slot of one name on the coordinator and every worker, read with the SQL functions.
class ClusterSlot {
 public:
  // `sessions` are by node, and outlive this object.
  ClusterSlot(std::vector<pq::Connection>& sessions, Plugin plugin);

  const std::string& name() const { return name_; }
  const Plugin& plugin() const { return plugin_; }
  // Reads the nodes in turn, as their holds allow, until each has given all that it has.
  Messages drain(Messages (*read)(Session&, const std::string&,
                                  const Plugin&) = take_changes) const;

 private:
  std::vector<pq::Connection>* sessions_;
  Plugin plugin_;
  std::string name_;
};

// To nodes 0 to `workers`.
std::vector<pq::Connection> connect_to_each(const Cluster& cluster, int workers);

}  // namespace cleave::test::cdc
