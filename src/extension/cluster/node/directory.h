#pragma once

// The nodes of all databases that this server coordinates. It repeats their catalogs where a
// statement in any database can read it, and no session has to enter the one that it is about.

#include "extension/cluster/node/nodes.h"

namespace cleave::extension {

struct ListedNode {
  // Here, on the coordinator.
  DatabaseId database;
  std::string cluster;
  ClusterNode node;
  // The server that the worker was last known to follow. See seat.h.
  std::string seat{};

  // Whether this server only has it from its files, as a restored backup or a promoted standby
  // does. The original may then still be the worker's coordinator, even if it is down.
  bool is_inherited() const;
};

// Of all databases, and of one.
std::vector<ListedNode> listed_workers();
std::vector<ListedNode> listed_workers(DatabaseId database);
// Empty for a database that has never had a worker.
std::optional<std::string> listed_cluster(DatabaseId database);

void list_cluster(DatabaseId database, const std::string& cluster,
                  const std::vector<ClusterNode>& workers);
// For pg_upgrade, which loses the list, with the last run that the workers had accepted: none if
// that is not known, and an empty one on a copy.
void list_upgraded_cluster(DatabaseId database, const std::string& cluster,
                           const std::vector<ClusterNode>& workers,
                           const std::optional<std::string>& run);
// Empty if there is none.
std::string run_before_upgrade(DatabaseId database);
void unlist_cluster(DatabaseId database);

// Lists the current database as its catalog has it. The cluster's id goes the other way: a copy of
// a template is listed with a new one before any session can change its catalog.
void update_directory();
// The same, after which that worker is no longer inherited.
void list_as_own(NodeId worker);

// A restore point is unfinished from just before it is made here until all nodes have it. So it
// stays that for good if it fails, and on a server that is recovered to it.
void begin_restore_point(const std::string& name, const std::string& pass);
void finish_restore_point(const std::string& name);
bool is_unfinished_restore_point(const std::string& name);
// That of the latest unfinished one, or empty.
std::string pass_of_restore_point();

// What another server lists: the name of a database, its cluster, and a node's id, host and port.
Sql directory_query();

}  // namespace cleave::extension
