#include "extension/upkeep/membership/admission.h"

#include "core/base/prepared_name.h"
#include "extension/cluster/node/address.h"
#include "extension/pg/process/background.h"
#include "extension/pg/spi.h"

namespace cleave::extension {
namespace {

Error refusal(const ClusterNode& node, SqlState state = sqlstate::kWrongState) {
  return {state, "cannot use {}:{} as a worker", node.host, node.port};
}

std::string own_database() {
  return catalog_session().value<std::string>(sql("SELECT current_database()"));
}

bool has_database(Session& server) {
  return !server.query(sql("SELECT FROM pg_database WHERE datname = {}", Text{own_database()}))
              .empty();
}

// Into this database's namesake or, if there is none yet, into one that every server has.
pq::Connection reach(const ClusterNode& node) {
  pq::Address address = address_of(node, own_database(), std::nullopt);
  address["application_name"] = "cleave admission";
  address["target_session_attrs"] = "any";
  std::string failure;
  for (const std::string& name : {address["dbname"], {"postgres"}, {"template1"}}) {
    address["dbname"] = name;
    try {
      pq::Connection server(address, latch_waiter());
      if (failure.empty() || !has_database(server)) return server;
      break;
    } catch (const Error& error) {
      if (error.state() != sqlstate::kCannotConnect) throw;
      if (failure.empty()) failure = error.message();
      if (error.message().ends_with("timed out")) break;
    }
  }
  throw refusal(node, sqlstate::kCannotConnect)
      .with_detail("{}", failure)
      .with_hint(
          "Check that the server runs and that its pg_hba.conf admits this one. Credentials come "
          "from cleave.node_conninfo or from libpq's password file.");
}

// What one query gives here and on the node.
struct Answers {
  std::string here;
  std::string there;

  Answers(Session& node, const Sql& question)
      : here(catalog_session().row(question).maybe<std::string>(0).value_or("none")),
        there(node.row(question).maybe<std::string>(0).value_or("none")) {}
  bool differ() const { return here != there; }
};

void require_same_version(const ClusterNode& node, Session& server) {
  const Answers library(server, sql("SELECT current_setting('cleave.version')"));
  if (library.differ()) {
    throw refusal(node)
        .with_detail("It has loaded cleave {}, and this server has {}.", library.there,
                     library.here)
        .with_hint("Install the same version on both, and restart the one that changes.");
  }
  const Answers extension(server, sql("SELECT min(coalesce(installed_version, default_version))"
                                      " FROM pg_available_extensions WHERE name = 'cleave'"));
  if (extension.differ()) {
    throw refusal(node)
        .with_detail("Its version of cleave is {}, and this server's is {}.", extension.there,
                     extension.here)
        .with_hint("Install the same version on both, and run ALTER EXTENSION cleave UPDATE.");
  }
}

void require_fit_server(const ClusterNode& node, Session& server) {
  const auto setting = [&](const char* name) {
    return server.row(sql("SELECT current_setting({}, true)", Text{name})).maybe<std::string>(0);
  };
  const auto holds = [&](const Sql& condition) { return server.value<bool>(condition); };

  const Answers major(server, sql("SELECT current_setting('server_version_num')::int / 10000"));
  if (major.differ()) {
    throw refusal(node)
        .with_detail("It runs PostgreSQL {}, and this server runs {}.", major.there, major.here)
        .with_hint("Install PostgreSQL {} there.", major.here);
  }
  if (setting("is_superuser") != "on") {
    throw refusal(node, sqlstate::kInsufficientPrivilege)
        .with_detail("Role \"{}\" is not a superuser there.",
                     server.value<std::string>(sql("SELECT current_user")))
        .with_hint("Name a superuser in cleave.node_conninfo, as in 'user=postgres'.");
  }
  // Servers that are copies of each other share their identifier.
  if (!Answers(server, sql("SELECT (system_identifier, extract(epoch FROM"
                           " pg_postmaster_start_time())) FROM pg_control_system()"))
           .differ()) {
    throw refusal(node, sqlstate::kInvalidParameter)
        .with_detail("It is this server, the coordinator.")
        .with_hint("Give the address of another server.");
  }
  if (holds(sql("SELECT pg_is_in_recovery()"))) {
    throw refusal(node)
        .with_detail("It is a standby.")
        .with_hint("Promote it, or use its primary.");
  }
  if (!holds(sql("SELECT EXISTS (SELECT FROM pg_settings WHERE name = 'cleave.shard_count')"))) {
    throw refusal(node)
        .with_detail("It has not loaded cleave.")
        .with_hint("Install cleave there, add it to shared_preload_libraries, and restart.");
  }
  require_same_version(node, server);
  const auto wrong_setting = [&](const char* name, const std::string& value, const char* then) {
    return refusal(node)
        .with_detail("Its {} is '{}'.", name, setting(name).value_or(""))
        .with_hint("Set {} = {} in its postgresql.conf, and {}.", name, value, then);
  };
  if (setting("wal_level") != "logical") throw wrong_setting("wal_level", "logical", "restart it");
  if (setting("max_prepared_transactions") == "0") {
    throw wrong_setting("max_prepared_transactions", setting("max_connections").value_or(""),
                        "restart it");
  }
  for (const char* name : {"max_replication_slots", "max_wal_senders"}) {
    if (setting(name) == "0") throw wrong_setting(name, "10", "restart it");
  }
  for (const std::string& wanted : server.values<std::string>(
           sql(R"(SELECT quote_literal(concat_ws(', ', nullif(btrim(plugins), ''), 'cleave'))
                  FROM current_setting('output_plugin_libraries', true) AS plugins
                  WHERE plugins !~ '(^|,)\s*(cleave|"cleave")\s*(,|$)')"))) {
    throw wrong_setting("output_plugin_libraries", wanted, "reload it");
  }
}

// As options of CREATE DATABASE. Through JSON, because the columns differ between versions.
Sql locale_query() {
  return sql(R"(SELECT format('ENCODING %L LC_COLLATE %L LC_CTYPE %L LOCALE_PROVIDER %s',
                              pg_encoding_to_char(encoding), datcollate, datctype,
                              CASE datlocprovider WHEN 'c' THEN 'libc' ELSE format(
                                  CASE datlocprovider WHEN 'i' THEN 'icu ICU_LOCALE %L'
                                                      ELSE 'builtin BUILTIN_LOCALE %L' END,
                                  coalesce(j ->> 'datlocale', j ->> 'daticulocale'))
                                  || coalesce(' ICU_RULES ' || quote_literal(j ->> 'daticurules'), '') END)
                FROM pg_database d, to_jsonb(d) j WHERE datname = current_database())");
}

void require_same_locale(const ClusterNode& node, Session& database) {
  const Answers locale(database, locale_query());
  if (locale.differ()) {
    throw refusal(node)
        .with_detail("Its database has another encoding or collation: {}.", locale.there)
        .with_hint("Drop the database there, or make it anew with {}.", locale.here);
  }
  // Most releases of a library sort alike, so this is no reason to refuse.
  const Answers library(database, sql("SELECT pg_database_collation_actual_version(oid)"
                                      " FROM pg_database WHERE datname = current_database()"));
  if (library.differ()) {
    report(WARNING, fmt::format("{}:{} may sort text in another order", node.host, node.port),
           fmt::format("Its collation library has version {}, and this server's has {}.",
                       library.there, library.here),
           "Run the same release of the operating system on every node.");
  }
}

void create_database(const ClusterNode& node, Session& server) {
  const auto locale = catalog_session().value<std::string>(locale_query());
  try {
    server.execute(sql("CREATE DATABASE {} TEMPLATE template0 {}", Identifier{own_database()},
                       Sql::verbatim(locale)));
  } catch (const Error& error) {
    if (error.state() == sqlstate::kCancelled) throw;
    throw refusal(node, error.state())
        .with_detail("The database could not be created there: {}.", error.message())
        .with_hint("The server must support {}.", locale);
  }
}

bool has_extension(Session& database) {
  return !database.query(sql("SELECT FROM pg_extension WHERE extname = 'cleave'")).empty();
}

// The id that the database has in this cluster, if it is in it. Throws if it is in another.
std::optional<NodeId> membership_of(const ClusterNode& node, Session& database) {
  const Sql question = sql("SELECT cluster_id, node_id FROM cleave_internal.membership");
  const Rows theirs = database.query(question);
  if (theirs.empty()) return std::nullopt;
  const auto id = theirs[0].get<NodeId>(1);
  const Rows ours = catalog_session().query(question);
  if (!ours.empty() && ours[0].fields()[0] == theirs[0].fields()[0]) return id;
  throw refusal(node, sqlstate::kInUse)
      .with_detail("Its database is node {} of another cluster.", id.value())
      .with_hint("Remove it from that cluster with cleave.remove_node(), or drop the database.");
}

}  // namespace

void require_unattached(const ClusterNode& node, Session& database) {
  const std::optional<NodeId> former = membership_of(node, database);
  const std::vector<ClusterNode> nodes = worker_nodes();
  if (former &&
      (former == kCoordinator || std::ranges::count(nodes, *former, &ClusterNode::id) != 0)) {
    throw refusal(node, sqlstate::kInUse)
        .with_detail("Its database is node {} of this cluster, or a copy of it.", former->value())
        .with_hint("Use cleave.update_node() if the node has moved, or drop the copy.");
  }
  // A node that was removed while it was down still has its copies of reference tables.
  for (const std::string& table : database.values<std::string>(
           sql("SELECT table_name FROM cleave_internal.distributed_table UNION ALL"
               " SELECT table_name FROM cleave_internal.job_table UNION ALL"
               " SELECT table_name FROM cleave_internal.reference_table WHERE {}",
               !former))) {
    throw refusal(node, sqlstate::kInUse)
        .with_detail("Its database has a distributed table of its own, {}.", table)
        .with_hint("Drop the table there, or call undistribute_table() on it.");
  }
  for (const PreparedName& name : PreparedName::all_in(database)) {
    throw refusal(node, sqlstate::kInUse)
        .with_detail("An interrupted change of its membership has left a prepared transaction.")
        .with_hint("Run ROLLBACK PREPARED '{}' there.", name.text());
  }
}

void admit(const ClusterNode& node) {
  pq::Connection server = reach(node);
  require_fit_server(node, server);
  if (!has_database(server)) {
    create_database(node, server);
    server = reach(node);
  }
  require_same_locale(node, server);
  if (has_extension(server)) return require_unattached(node, server);
  server.execute(sql("CREATE EXTENSION IF NOT EXISTS cleave"));
}

void require_same_node(const ClusterNode& node) {
  pq::Connection server = reach(node);
  require_fit_server(node, server);
  if (has_database(server) && has_extension(server) && membership_of(node, server) == node.id)
    return;
  throw refusal(node, sqlstate::kInvalidParameter)
      .with_detail("It is not node {}, and so does not have that node's shards.", node.id.value())
      .with_hint("Give the address of the same server, or of its promoted standby.");
}

}  // namespace cleave::extension
