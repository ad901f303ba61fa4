#include "extension/capture/cluster_subscriber.h"

#include <iostream>

#include "extension/capture/cluster_slots.h"

namespace cleave::test::cdc {
namespace {

Identifier subscription_to(int node) { return {fmt::format("node_{}", node)}; }

}  // namespace

void wait_until_confirmed(const Cluster& cluster, int workers,
                          const std::function<void()>& meanwhile) {
  std::vector<pq::Connection> nodes = connect_to_each(cluster, workers);
  for (pq::Connection& node : nodes) {
    wait_until(node, sql("SELECT NOT EXISTS (SELECT FROM pg_prepared_xacts WHERE database = "
                         "current_database())"));
  }
  std::vector<Lsn> ends;
  ends.reserve(nodes.size());
  for (pq::Connection& node : nodes) ends.push_back(mark(node));
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    wait_until(fmt::format("the slots of node {} have confirmed {}", at, ends[at].text()), [&] {
      meanwhile();
      return nodes[at].value<bool>(
          sql("SELECT min(confirmed_flush_lsn) >= {} FROM pg_replication_slots"
              " WHERE database = current_database()",
              ends[at]));
    });
  }
}

ClusterSubscriber::ClusterSubscriber(const Cluster& cluster)
    : cluster_(cluster),
      // A subscription confirms only what the WAL writer has flushed.
      server_({.settings = {{"shared_preload_libraries", ""}, {"wal_writer_delay", "20ms"}}}),
      local_(server_.connect()) {}

ClusterSubscriber::~ClusterSubscriber() {
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0) {
    std::cout << "Subscriber. " << log_excerpt(log());
  }
}

void ClusterSubscriber::restart() {
  server_.restart();
  local_ = server_.connect();
}

void ClusterSubscriber::subscribe(int node, const Sql& options) {
  std::string conninfo = cluster_.node(node).conninfo();
  if (node == 0) conninfo += " options='-c cleave.initial_copy=own'";
  local_.execute(
      sql("CREATE SUBSCRIPTION {} CONNECTION {} PUBLICATION feed WITH (slot_name = follower, {})",
          subscription_to(node), Text{conninfo}, options));
}

void ClusterSubscriber::wait_for_copies() {
  wait_until(local_,
             sql("SELECT NOT EXISTS (SELECT FROM pg_subscription_rel WHERE srsubstate <> 'r')"));
}

void ClusterSubscriber::pause(int node) {
  local_.execute(sql("ALTER SUBSCRIPTION {} DISABLE", subscription_to(node)));
  pq::Connection publisher = cluster_.node(node).connect();
  wait_until(publisher,
             sql("SELECT NOT active FROM pg_replication_slots WHERE slot_name = 'follower'"));
}

void ClusterSubscriber::resume(int node) {
  local_.execute(sql("ALTER SUBSCRIPTION {} ENABLE", subscription_to(node)));
}

void ClusterSubscriber::audit_counters() {
  local_.execute(sql(R"(
      CREATE TABLE audit (id int, old_n int, new_n int);
      CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS
          'BEGIN INSERT INTO public.audit VALUES (coalesce(NEW.id, OLD.id), OLD.n, NEW.n); RETURN NULL; END';
      CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON counters
          FOR EACH ROW EXECUTE FUNCTION audit();
      ALTER TABLE counters ENABLE REPLICA TRIGGER audit)"));
}

int ClusterSubscriber::changes() { return local_.value<int>(sql("SELECT count(*) FROM audit")); }

std::string ClusterSubscriber::changes_out_of_step() {
  return text_of(local_, sql("SELECT * FROM audit WHERE new_n <> old_n + 1"));
}

}  // namespace cleave::test::cdc
