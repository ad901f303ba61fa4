#pragma once

#include "support/cluster.h"

namespace cleave::test::cdc {

// Returns when every slot of the nodes up to `workers` has confirmed all that is committed.
// `meanwhile` is called while it waits.
void wait_until_confirmed(
    const Cluster& cluster, int workers, const std::function<void()>& meanwhile = [] {});

// A stock server, without cleave, with a subscription to "feed" for each node. Their slots are all
// named "follower".
class ClusterSubscriber {
 public:
  explicit ClusterSubscriber(const Cluster& cluster);
  ClusterSubscriber(const ClusterSubscriber&) = delete;
  ClusterSubscriber& operator=(const ClusterSubscriber&) = delete;
  // Shows the log if the test has failed.
  ~ClusterSubscriber();

  Session& db() { return local_; }
  std::string log() const { return server_.log(); }
  void restart();

  // In the way that the manual gives for a table that is being written to.
  void subscribe(int node, const Sql& options = sql("copy_data = true"));
  void wait_for_copies();
  // Returns when the node's subscription has disconnected.
  void pause(int node);
  void resume(int node);

  // From here on, notes each change to counters, and whether it follows from the row that it found.
  void audit_counters();
  int changes();
  std::string changes_out_of_step();

 private:
  const Cluster& cluster_;
  Server server_;
  pq::Connection local_;
};

}  // namespace cleave::test::cdc
