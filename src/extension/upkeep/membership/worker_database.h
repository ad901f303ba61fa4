#pragma once

// A cluster's database on a worker, as a statement or a process outside that cluster handles it.
// Nothing is done to one that has not shown the identity that the coordinator expects.

#include "extension/cluster/node/address.h"

namespace cleave::extension {

struct WorkerDatabase {
  ClusterNode node;
  std::string name;
  std::string cluster;
  // False for a worker's own worker, of which this server is not the coordinator.
  bool is_ours = true;

  // Throws unless the database of that name is this one.
  pq::Connection connect() const;
};

// The names of sessions that are only passing through a database start with this.
inline constexpr const char* kErrandApplication = "cleave errand";

// To any database of the worker's server, whatever its identity.
pq::Connection connect_to_server(const WorkerDatabase& worker, const std::string& database,
                                 const std::string& application = kErrandApplication);
// To one that every server has, or else to the worker's own, but to none of those to avoid.
pq::Connection connect_to_lobby(const WorkerDatabase& worker, const std::set<std::string>& avoid,
                                const std::string& application = kErrandApplication);

// Differs between any two running servers, whatever their addresses, and also between copies.
Sql server_id_query();

bool has_open_commits(const WorkerDatabase& worker);

// Ends what is left of the coordinator's sessions there, and returns the database's OID. Call it
// once the coordinator's own database is locked and empty.
Oid vacate(const WorkerDatabase& worker);

// With its sessions, slots and prepared transactions. Does nothing if it is gone already.
void drop_worker_database(const WorkerDatabase& worker);

}  // namespace cleave::extension
