#include "support/cluster.h"

namespace cleave::test {

class Membership : public ClusterTest {
 protected:
  Membership() : ClusterTest({.workers = 2, .added = 1}) {}
};

TEST_F(Membership, AddsAndRemovesWorkers) {
  EXPECT_EQ(cluster.add(2), NodeId{2});
  EXPECT_EQ(cluster.add(2), NodeId{2});
  EXPECT_EQ(text_of(db, sql("SELECT node_id, weight FROM cleave.nodes")), "0|0\n1|1\n2|1");
  pq::Connection second = worker(2);
  EXPECT_EQ(text_of(second, sql("SELECT node_id FROM cleave_internal.membership")), "2");
  db.execute(sql("SELECT cleave.remove_node(2)"));
  EXPECT_EQ(text_of(second, sql("TABLE cleave_internal.membership")), "");
}

}  // namespace cleave::test
