#include "support/cluster.h"

#include <iostream>

namespace cleave::test {
namespace {

std::map<int, std::shared_ptr<Server>> shared_workers;
int shared_clusters = 0;

std::shared_ptr<Server> shared_worker(int id) {
  std::shared_ptr<Server>& server = shared_workers[id];
  if (!server) server = std::make_shared<Server>();
  return server;
}

}  // namespace

pq::Address NodeDatabase::address(const std::string& user) const {
  return server_->address(name_, user);
}

std::string NodeDatabase::conninfo(const std::string& user) const {
  return server_->conninfo(name_, user);
}

pq::Connection NodeDatabase::connect(const std::string& user) const {
  return server_->connect(name_, user);
}

Cluster::Cluster(const ClusterOptions& options) {
  if (options.own_servers) {
    for (int id = 0; id <= options.workers; ++id) {
      nodes_.emplace_back(std::make_shared<Server>(*options.own_servers), "postgres");
    }
  } else {
    const Database& database = shared_.emplace();
    nodes_.emplace_back(database.server_, database.name());
    for (int id = 1; id <= options.workers; ++id) {
      nodes_.emplace_back(shared_worker(id), database.name());
      // Faster than the copy through the WAL that add_node() would make.
      if (id > options.added) continue;
      node(id).server().connect().execute(
          sql("CREATE DATABASE {} STRATEGY file_copy", Identifier{database.name()}));
    }
  }
  connect().execute(sql("CREATE EXTENSION cleave"));
  for (int id = 1; id <= options.added; ++id) add(id);
  if (shared_) ++shared_clusters;
}

Cluster::~Cluster() {
  if (!shared_) return;
  const Identifier name{shared_->name()};
  // The coordinator goes first, so that nothing connects to the workers again.
  nodes_.erase(nodes_.begin());
  shared_.reset();
  --shared_clusters;
  for (int id = 1; id <= std::ssize(nodes_); ++id) {
    try {
      pq::Connection admin = nodes_[id - 1].server().connect();
      admin.execute(sql("DROP DATABASE IF EXISTS {} (FORCE)", name));
      if (shared_clusters == 0) drop_roles(admin);
    } catch (const Error&) {
      // A slot or a prepared transaction is in the way, so later tests get a new server.
      shared_workers.erase(id);
    }
  }
}

pq::Connection Cluster::connect(const std::string& user) const {
  return coordinator().connect(user);
}

Sql Cluster::add_statement(int worker) const {
  return sql("SELECT cleave.add_node('127.0.0.1', {})", node(worker).server().port());
}

NodeId Cluster::add(int worker) const { return connect().value<NodeId>(add_statement(worker)); }

std::string Cluster::logs() const {
  std::string text;
  for (std::size_t id = 0; id < nodes_.size(); ++id) {
    text += fmt::format("Node {}. {}", id, log_excerpt(nodes_[id].log()));
  }
  return text;
}

void ClusterTest::wait_until_blocked_on_a_worker() const {
  pq::Connection first = worker(1);
  pq::Connection second = worker(2);
  const Sql waits =
      sql("SELECT count(*) > 0 FROM pg_stat_activity"
          " WHERE wait_event_type = 'Lock' AND datname = current_database()");
  wait_until("a backend waits for a lock on a worker",
             [&] { return first.value<bool>(waits) || second.value<bool>(waits); });
}

ClusterTest::~ClusterTest() {
  if (HasFailure()) std::cout << cluster.logs();
}

}  // namespace cleave::test
