#include "server/cluster/nodes.h"

#include <libpq-fe.h>

#include "base/version.h"
#include "pq/conninfo.h"
#include "pq/timeouts.h"
#include "server/bridge/function.h"
#include "server/bridge/names.h"
#include "server/bridge/spi.h"
#include "server/catalog/scan.h"
#include "server/process/background.h"

extern "C" {
#include "access/xlog.h"
#include "catalog/pg_authid.h"
#include "commands/dbcommands.h"
#include "mb/pg_wchar.h"
#include "tcop/utility.h"
#include "utils/guc.h"
}

namespace cleave::server {
namespace {

char* node_conninfo = nullptr;

// They outrank whatever the node's database and role have set.
constexpr const char* kSessionOptions =
    "-c role=none -c search_path=pg_catalog,pg_temp -c statement_timeout=0 -c lock_timeout=0"
    " -c idle_session_timeout=0 -c idle_in_transaction_session_timeout=0 -c exit_on_error=off"
    " -c client_connection_check_interval=1000 -c default_transaction_read_only=off"
    " -c default_transaction_isolation=read\\ committed -c default_transaction_deferrable=off"
    " -c standard_conforming_strings=on -c array_nulls=on -c transform_null_equals=off"
    " -c DateStyle=ISO,MDY -c IntervalStyle=postgres -c TimeZone=UTC -c extra_float_digits=3"
    " -c xmloption=content -c lc_monetary=C -c bytea_output=hex -c row_security=on"
    " -c client_min_messages=warning -c log_parameter_max_length=0";

const std::vector<ClusterNode>& workers() {
  static std::vector<ClusterNode> known;
  static std::uint64_t known_version = 0;
  const std::uint64_t version = catalog_version();
  if (version == known_version) return known;
  std::vector<ClusterNode> read;
  scan_catalog(CatalogTable::node, std::nullopt, [&](const CatalogRow& row) {
    read.push_back({NodeId{DatumGetInt32(*row[0])}, std::string{Call::bytes_of(*row[1])},
                    DatumGetInt32(*row[2]), DatumGetFloat4(*row[3])});
  });
  std::ranges::sort(read, {}, &ClusterNode::id);
  known_version = version;
  return known = std::move(read);
}

void add_configured_options(pq::Address& address) {
  const std::optional<pq::Address> options = pq::parse_options(node_conninfo);
  if (!options) {
    throw Error(sqlstate::kInvalidParameter, "cleave.node_conninfo is not a connection string")
        .with_hint("Write it as in 'user=postgres sslmode=require passfile=/etc/cleave.pgpass'.");
  }
  for (const auto& [keyword, value] : *options) address[keyword] = value;
}

// The worker is as of now, and the catalog here as of some time ago.
void refuse_on_standby(const ClusterNode& node) {
  if (!pg_call(RecoveryInProgress)) return;
  throw Error(sqlstate::kNotSupported, "a standby of the coordinator cannot use {}", node.title())
      .with_detail("It can read only the tables and shards that it stores itself.")
      .with_hint("Connect to the primary.");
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
  pg_call(DefineCustomStringVariable, "cleave.node_conninfo",
          "libpq options, such as user, passfile and sslmode, for connections to workers.", nullptr,
          &node_conninfo, "", PGC_SIGHUP, GUC_SUPERUSER_ONLY | GUC_NO_SHOW_ALL, nullptr, nullptr,
          nullptr);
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
  pq::Address address{{"user", role_name(BOOTSTRAP_SUPERUSERID)},
                      // A server that vanishes while it works on a request is given up within ten
                      // seconds. tcp_user_timeout would cover requests that are on their way, but
                      // also end a session that waits for a lock with more requests unread.
                      {"keepalives_idle", "4"},
                      {"keepalives_interval", "2"},
                      {"keepalives_count", "3"}};
  add_configured_options(address);
  address.erase("hostaddr");
  address["dbname"] = pg_call(get_database_name, MyDatabaseId);
  address["host"] = node.host;
  address["port"] = std::to_string(node.port);
  // After a failover, the old server may come back as a standby, whose rows are behind.
  address["target_session_attrs"] = "primary";
  address["client_encoding"] = GetDatabaseEncodingName();
  address["options"] +=
      fmt::format(" {} -c cleave.coordinator_version={}", kSessionOptions, version());
  return address;
}

pq::Connection connect_to(const ClusterNode& node, const std::string& application_name) {
  refuse_on_standby(node);
  pq::Address address = address_of(node);
  address["application_name"] = application_name;
  try {
    pq::Connection connection(address, latch_waiter());
    require_same_major_version(node, connection);
    connection.execute(pq::no_transaction_timeout());
    return connection;
  } catch (const Error& error) {
    if (error.state() != sqlstate::kCannotConnect) throw;
    throw Error(error.state(), "cannot connect to {}", node.title())
        .with_detail("{}", error.message());
  }
}

void require_coordinator(const char* action) {
  pg_call(PreventCommandIfReadOnly, action);
  if (this_node() == kCoordinator) return;
  throw Error(sqlstate::kWrongState, "cannot execute {} on a worker", action)
      .with_detail("This database is node {} of a cluster.", this_node().value())
      .with_hint("Connect to the coordinator.");
}

void hold_node_list() {
  catalog_session().execute(sql("LOCK cleave_internal.node IN ROW SHARE MODE"));
}

}  // namespace cleave::server
