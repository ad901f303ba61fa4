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
  // The server that listed it.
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
void unlist_cluster(DatabaseId database);

// Lists the current database as its catalog has it. The cluster's id goes the other way: a copy of
// a template is listed with a new one before any session can change its catalog.
void update_directory();
// The same, after which that worker is no longer inherited.
void take_over(NodeId worker);

// What another server lists: the name of a database, its cluster, and a node's id, host and port.
Sql directory_query();

}  // namespace cleave::extension
