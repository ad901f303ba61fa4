#include "extension/cluster/node/nodes.h"

#include <libpq-fe.h>

#include "core/base/cached.h"
#include "core/base/version.h"
#include "core/pq/timeouts.h"
#include "extension/catalog/scan.h"
#include "extension/cluster/node/address.h"
#include "extension/cluster/node/following.h"
#include "extension/cluster/node/seat.h"
#include "extension/pg/function.h"
#include "extension/pg/process/background.h"
#include "extension/pg/spi.h"

extern "C" {
#include "access/xlog.h"
#include "commands/dbcommands.h"
#include "tcop/utility.h"
}

namespace cleave::extension {
namespace {

std::vector<ClusterNode> read_workers() {
  std::vector<ClusterNode> read;
  scan_catalog(CatalogTable::node, std::nullopt, [&](const CatalogRow& row) {
    read.push_back({NodeId{DatumGetInt32(*row[0])}, std::string{Call::bytes_of(*row[1])},
                    DatumGetInt32(*row[2]), DatumGetFloat4(*row[3])});
  });
  std::ranges::sort(read, {}, &ClusterNode::id);
  return read;
}

const std::vector<ClusterNode>& workers() {
  static Cached<std::vector<ClusterNode>> known;
  return known.get(catalog_version(), read_workers);
}

void require_same_major_version(const ClusterNode& node, const pq::Connection& connection) {
  constexpr int kPerMajor = 10'000;
  const int major = PQserverVersion(connection.native()) / kPerMajor;
  if (major == PG_MAJORVERSION_NUM) return;
  throw Error(sqlstate::kOtherVersion, "{} runs PostgreSQL {}, and the coordinator runs {}",
              node.title(), major, PG_MAJORVERSION_NUM)
      .with_hint("Upgrade the remaining nodes. All must run the same major version.");
}

}  // namespace

void define_node_settings() {
  define_address_settings();
  define_identity_setting();
  define_claim_setting();
}

std::vector<ClusterNode> worker_nodes() { return workers(); }

ClusterNode find_node(NodeId id) {
  for (const ClusterNode& node : workers()) {
    if (node.id == id) return node;
  }
  throw Error(sqlstate::kUndefinedObject, "node {} does not exist", id.value())
      .with_hint("The view cleave.nodes lists the nodes.");
}

pq::Address address_of(const ClusterNode& node) {
  const std::optional<Identity> expected = identity_expected_of(node.id);
  return address_of(node, pg_call(get_database_name, MyDatabaseId), expected,
                    expected ? expected->cluster : "");
}

pq::Connection connect_to(const ClusterNode& node, const std::string& application_name) {
  pq::Address address = address_of(node);
  // By a link's name, the search for deadlocks would take it for one of the primary's backends.
  address["application_name"] = pg_call(RecoveryInProgress) ? "cleave standby" : application_name;
  try {
    pq::Connection connection(address, latch_waiter());
    require_same_major_version(node, connection);
    connection.execute(pq::no_transaction_timeout());
    return connection;
  } catch (const Error& error) {
    if (error.state() != sqlstate::kCannotConnect) throw;
    throw connection_failure(node, error);
  }
}

void require_coordinator(const char* action) {
  pg_call(PreventCommandIfReadOnly, action);
  if (this_node() == kCoordinator) return;
  throw Error(sqlstate::kWrongState, "cannot execute {} on a worker", action)
      .with_detail("This database is node {} of a cluster.", this_node().value())
      .with_hint("Connect to the coordinator.");
}

void lock_node_list() {
  catalog_session().execute(sql("LOCK cleave_internal.node IN ROW SHARE MODE"));
}

}  // namespace cleave::extension
