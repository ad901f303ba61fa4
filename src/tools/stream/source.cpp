#include "tools/stream/source.h"

#include <cstdlib>

#include "core/pq/identity.h"
#include "core/pq/replication.h"
#include "core/pq/timeouts.h"
#include "tools/stream/warnings.h"

namespace cleave::stream {
namespace {

// A node lists itself first.
NodeId own_id(Session& session) {
  if (!has_cleave(session)) return kCoordinator;
  return session.value<NodeId>(sql("SELECT min(node_id) FROM cleave.nodes"));
}

void require_identity(pq::Address& address, const std::string& cluster, NodeId node) {
  // libpq reads the variable only for an address without options.
  const char* inherited = std::getenv("PGOPTIONS");  // NOLINT(concurrency-mt-unsafe)
  address.try_emplace("options", inherited != nullptr ? inherited : "").first->second +=
      fmt::format(" -c {}={}/{}", pq::kIdentitySetting, cluster, node.value());
}

}  // namespace

pq::Address with_defaults(pq::Address address) {
  // A server that vanishes without a word is noticed within a minute.
  address.insert({{"fallback_application_name", "cleave stream"},
                  {"keepalives_idle", "20"},
                  {"keepalives_interval", "10"},
                  {"keepalives_count", "4"},
                  {"tcp_user_timeout", "60000"}});
  address["client_encoding"] = "UTF8";
  address.erase("replication");
  return address;
}

// Not as connection options: PGTZ and its like would win over those, and PGOPTIONS would be lost.
void prepare_session(Session& session) {
  session.execute(pq::no_transaction_timeout());
  session.execute(
      sql("{}; SET statement_timeout = 0; SET lock_timeout = 0; SET idle_session_timeout = 0;"
          "SET idle_in_transaction_session_timeout = 0; SET row_security = off;"
          "SET default_transaction_isolation = 'read committed';"
          "SET client_min_messages = warning;"
          "SET default_transaction_read_only = off; SET cleave.async_insert = off",
          Sql::verbatim(std::string(format::kValueFormats))));
}

pq::Connection open_session(const pq::Address& address, pq::Waiter& waiter) {
  pq::Connection connection(address, waiter);
  show_warnings(connection);
  prepare_session(connection);
  return connection;
}

Rows LazySession::query(const Sql& statement) {
  for (;;) {
    const bool fresh = !connection_ || connection_->busy();
    if (fresh) connection_ = open_session(address_, *waiter_);
    try {
      return connection_->query(statement);
    } catch (const Error& error) {
      const bool lost = error.state().in_class_of(sqlstate::kConnectionFailure) ||
                        error.state().in_class_of(sqlstate::kAdminShutdown);
      if (lost) connection_.reset();
      if (fresh || !lost) throw;
    }
  }
}

void check_source(Session& coordinator, const Source& source) {
  const Row facts = coordinator.row(
      sql("SELECT current_setting('wal_level') = 'logical',"
          "       EXISTS (SELECT FROM pg_publication WHERE pubname = {}), current_database()",
          Text{source.publication}));
  if (const NodeId node = own_id(coordinator); node != kCoordinator) {
    throw Error(sqlstate::kWrongState, "the source is a worker, node {}", node.value())
        .with_hint("Give the coordinator as the source. The workers are found from there.");
  }
  if (!facts.get<bool>(1)) {
    throw Error(sqlstate::kUndefinedObject, "publication \"{}\" does not exist in database \"{}\"",
                source.publication, facts.get<std::string>(2))
        .with_hint("Run CREATE PUBLICATION {} FOR TABLE ...",
                   to_sql(Identifier{source.publication}).text());
  }
  if (!facts.get<bool>(0)) {
    throw Error(sqlstate::kWrongState, "the source does not log what a stream needs")
        .with_hint("Set wal_level = logical and restart the server.");
  }
  check_may_replicate(coordinator, source.address);
}

// Managed services grant the right in ways of their own, so without the attribute the server is
// asked.
void check_may_replicate(Session& session, const pq::Address& address) {
  const Row role =
      session.row(sql("SELECT rolsuper OR rolreplication, quote_ident(rolname) FROM pg_roles WHERE "
                      "rolname = session_user"));
  if (role.get<bool>(0)) return;
  try {
    const pq::Connection trial(pq::for_replication(address));
  } catch (const Error& error) {
    throw Error(sqlstate::kInsufficientPrivilege, "the role may not read replication slots")
        .with_detail("{}", error.message())
        .with_hint(
            "Run ALTER ROLE {} REPLICATION on every node, or grant it your service's role for "
            "replication.",
            role.get<std::string>(1));
  }
}

std::string identity_of(Session& session) {
  return session.value<std::string>(
      sql("SELECT 'database ' || oid || ' of system ' || system_identifier"
          " FROM pg_database, pg_control_system() WHERE datname = current_database()"));
}

// Taking a transaction id makes a commit, which gets the rest flushed.
Lsn drain_point(Session& node) {
  return node.value<Lsn>(
      sql("SELECT lsn, CASE WHEN lsn > pg_current_wal_flush_lsn() THEN pg_current_xact_id() END"
          " FROM pg_current_wal_insert_lsn() lsn"));
}

bool has_cleave(Session& session) {
  return session.value<bool>(sql("SELECT count(*) > 0 FROM pg_extension WHERE extname = 'cleave'"));
}

Nodes nodes_of(Session& coordinator, const Source& source) {
  Nodes nodes{{kCoordinator, source.address}};
  if (!has_cleave(coordinator)) return nodes;
  // NULL where the loaded library is older than this program.
  const auto cluster = coordinator
                           .row(sql("SELECT split_part(current_setting({}, true), '/', 1)",
                                    Text{pq::kIdentitySetting}))
                           .maybe<std::string>(0);
  for (const Row& row :
       coordinator.query(sql("SELECT node_id, host, port FROM cleave.nodes WHERE node_id <> 0"))) {
    pq::Address& address = nodes[row.get<NodeId>(0)] = source.address;
    address.erase("hostaddr");
    address["host"] = row.get<std::string>(1);
    address["port"] = row.get<std::string>(2);
    if (cluster) require_identity(address, *cluster, row.get<NodeId>(0));
  }
  return nodes;
}

void check_is_node(Session& session, NodeId node) {
  if (own_id(session) == node) return;
  throw Error(sqlstate::kWrongState, "the server at the address of node {} is not that node",
              node.value())
      .with_hint("Workers must be reachable from here at their host and port in cleave.nodes.");
}

// pg_partition_tree() would lock the tables, and so could queue behind a TRUNCATE.
Sql with_published_relations(const Source& source) {
  return sql(R"(WITH RECURSIVE member (relation) AS (
                    SELECT relid FROM pg_get_publication_tables({})
                  UNION
                    SELECT inhrelid FROM pg_inherits JOIN member ON inhparent = relation))",
             Text{source.publication});
}

bool holds_published_shards(Session& coordinator, const Source& source, NodeId node) {
  return coordinator.value<bool>(
      sql("{} SELECT count(*) > 0 FROM cleave.shards JOIN member ON table_name::oid = relation"
          " WHERE node_id = {}",
          with_published_relations(source), node));
}

}  // namespace cleave::stream
