#pragma once

#include <vector>

#include "support/database.h"

namespace cleave::test {

// One node's database.
class NodeDatabase {
 public:
  NodeDatabase(std::shared_ptr<Server> server, std::string name)
      : server_(std::move(server)), name_(std::move(name)), log_start_(server_->log().size()) {}

  const std::string& name() const { return name_; }
  // Stop or change only a server of the cluster's own.
  Server& server() const { return *server_; }
  pq::Address address(const std::string& user = "postgres") const;
  std::string conninfo(const std::string& user = "postgres") const;
  pq::Connection connect(const std::string& user = "postgres") const;
  // What the server has logged since this object was made.
  std::string log() const { return server_->log().substr(log_start_); }

 private:
  std::shared_ptr<Server> server_;
  std::string name_;
  std::size_t log_start_;
};

struct ClusterOptions {
  int workers = 2;
  // How many of them are nodes from the start. add() brings in the others.
  int added = workers;
  // Servers of the cluster's own, which a test may stop. Otherwise those that tests share.
  std::optional<ServerOptions> own_servers{};
};

// A new database with the extension, and its workers, which are nodes 1, 2 and so on.
// On shared servers, databases and roles are dropped as those of a Database are.
class Cluster {
 public:
  explicit Cluster(const ClusterOptions& options = {});
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  const NodeDatabase& node(int id) const { return nodes_.at(id); }
  const NodeDatabase& coordinator() const { return node(0); }
  pq::Connection connect(const std::string& user = "postgres") const;

  // The call of cleave.add_node() for a worker, and its result.
  Sql add_statement(int worker) const;
  NodeId add(int worker) const;

  // The end of every node's log.
  std::string logs() const;

 private:
  std::optional<Database> shared_;
  std::vector<NodeDatabase> nodes_;
};

// Gives each test a cluster with two workers, and shows the logs if the test fails.
class ClusterTest : public testing::Test {
 protected:
  explicit ClusterTest(const ClusterOptions& options = {}) : cluster(options) {}
  ~ClusterTest() override;

  // A new connection of the superuser's to a worker.
  pq::Connection worker(int id) const { return cluster.node(id).connect(); }

  // Returns once a backend of the test's database waits for a lock on worker 1 or 2.
  void wait_until_blocked_on_a_worker() const;

  Cluster cluster;
  const NodeDatabase& database = cluster.coordinator();
  // The superuser's connection to the coordinator.
  pq::Connection db = cluster.connect();
};

}  // namespace cleave::test
