#include "extension/upkeep/membership/worker_database.h"

#include "core/base/prepared_name.h"
#include "core/pq/identity.h"
#include "core/pq/timeouts.h"
#include "extension/cluster/node/following.h"
#include "extension/cluster/node/seat.h"
#include "extension/pg/process/background.h"

namespace cleave::extension {
namespace {

constexpr Milliseconds kPause{10};

pq::Connection open(const WorkerDatabase& worker, const std::string& database,
                    const std::optional<Identity>& expected, const std::string& application) {
  pq::Address address =
      address_of(worker.node, database, expected, worker.is_ours ? worker.cluster : "");
  address["application_name"] = application;
  // The names of databases and roles are bytes, which no conversion may change.
  address["client_encoding"] = "SQL_ASCII";
  // Nobody looks for deadlocks among these sessions.
  address["options"] += " -c lock_timeout=20s";
  try {
    pq::Connection connection(address, latch_waiter());
    connection.execute(pq::no_transaction_timeout());
    return connection;
  } catch (const Error& error) {
    if (error.state() != sqlstate::kCannotConnect) throw;
    throw connection_failure(worker.node, error);
  }
}

void end_sessions(Session& database, const Sql& condition) {
  while (!database
              .query(sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                         " WHERE datname = current_database() AND pid <> pg_backend_pid()"
                         " AND NOT starts_with(application_name, {}) AND {}",
                         Text{kErrandApplication}, condition))
              .empty()) {
    latch_waiter().sleep_until(after(kPause));
  }
}

void end_coordinators_sessions(Session& database) {
  end_sessions(database,
               sql("starts_with(application_name, 'cleave ') AND usename = session_user"));
}

// A slot's client may be back before the slot is dropped.
void drop_slots(Session& database, const Sql& condition) {
  constexpr int kTries = 10;
  const Sql slots =
      sql("pg_replication_slots WHERE database = current_database() AND {}", condition);
  for (int tries = 1;; ++tries) {
    try {
      database.execute(
          sql("SELECT pg_terminate_backend(active_pid, 5000) FROM {};"
              " SELECT pg_drop_replication_slot(slot_name) FROM {}",
              slots, slots));
      return;
    } catch (const Error& error) {
      if (error.state() != sqlstate::kInUse || tries == kTries) throw;
    }
  }
}

// The database may have been there before it became a worker.
std::optional<std::string> table_of_its_own(Session& database) {
  return database
      .row(sql(R"(SELECT min(oid::regclass::text) FROM pg_class c
                  WHERE oid >= 16384 AND relkind IN ('r', 'm') AND relpersistence <> 't'
                    AND NOT EXISTS (SELECT FROM pg_depend
                                    WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e'))
                    AND NOT EXISTS (SELECT FROM cleave_internal.shard WHERE relation = c.oid)
                    AND NOT EXISTS (SELECT FROM cleave_internal.job_target WHERE relation = c.oid)
                    AND NOT EXISTS (SELECT FROM cleave_internal.stand_in WHERE relation = c.oid)
                    AND oid NOT IN (SELECT table_name FROM cleave_internal.reference_table))"))
      .maybe<std::string>(0);
}

void take_cluster_out(Session& database) {
  drop_slots(database, sql("plugin = 'cleave'"));
  database.execute(sql("SELECT cleave_internal.begin_session(); BEGIN"));
  for (
      const std::string& statement : database.values<std::string>(sql(
          R"(SELECT 'DROP PUBLICATION ' || quote_ident(pubname) FROM cleave_internal.publication_copy
                  UNION ALL
                  SELECT 'DROP TABLE IF EXISTS ' || relation || ' CASCADE'
                  FROM (SELECT relation::regclass FROM cleave_internal.stand_in
                        UNION SELECT table_name FROM cleave_internal.shard
                        UNION SELECT table_name FROM cleave_internal.job_target
                        UNION SELECT table_name FROM cleave_internal.reference_table) own)"))) {
    database.execute(Sql::verbatim(statement));
  }
  database.execute(sql("DROP EXTENSION cleave CASCADE; COMMIT"));
}

// Returns whether the database is now to be dropped.
bool wind_up(const WorkerDatabase& worker) {
  pq::Connection database = connect_to_server(worker, worker.name);
  if (database.row(sql("SELECT current_setting({}, true)", Text{pq::kIdentitySetting}))
          .maybe<std::string>(0) != Identity{worker.cluster, worker.node.id}.text()) {
    return false;
  }
  end_coordinators_sessions(database);
  for (const PreparedName& name : PreparedName::all_in(database)) {
    database.execute(sql("ROLLBACK PREPARED {}", name));
  }
  if (const std::optional<std::string> table = table_of_its_own(database)) {
    take_cluster_out(database);
    report(WARNING, fmt::format("database \"{}\" stays on {}", worker.name, worker.node.title()),
           fmt::format("It has a table of its own, {}. The cluster's tables are dropped.", *table),
           "Drop it there, or at least the slots of its change streams, which would keep WAL.");
    return false;
  }
  drop_slots(database, sql("true"));
  return true;
}

}  // namespace

pq::Connection WorkerDatabase::connect() const {
  return open(*this, name, Identity{cluster, node.id}, kErrandApplication);
}

pq::Connection connect_to_server(const WorkerDatabase& worker, const std::string& database,
                                 const std::string& application) {
  return open(worker, database, std::nullopt, application);
}

pq::Connection connect_to_lobby(const WorkerDatabase& worker, const std::set<std::string>& avoid,
                                const std::string& application) {
  std::optional<Error> first;
  for (const std::string& name : {{"postgres"}, {"template1"}, worker.name}) {
    if (avoid.contains(name)) continue;
    try {
      return connect_to_server(worker, name, application);
    } catch (const Error& error) {
      if (error.state() != sqlstate::kCannotConnect) throw;
      // Only a refusal of this server has a hint, and that holds for all databases.
      if (!error.hint().empty()) throw;
      if (!first) first = error;
      if (error.detail().ends_with("timed out")) break;
    }
  }
  throw Error(sqlstate::kCannotConnect, "cannot connect to {}", worker.node.title())
      .with_detail("{}", first ? first->detail() : "The transaction renames all its databases.")
      .with_hint("The server must run, and admit this one to database postgres or template1.");
}

Sql server_id_query() {
  return sql(
      "SELECT (system_identifier, extract(epoch FROM pg_postmaster_start_time()))"
      " FROM pg_control_system()");
}

bool has_open_commits(const WorkerDatabase& worker) {
  pq::Connection database = worker.connect();
  return !PreparedName::all_in(database).empty();
}

Oid vacate(const WorkerDatabase& worker) {
  pq::Connection database = worker.connect();
  end_coordinators_sessions(database);
  return database.value<Oid>(sql("SELECT oid FROM pg_database WHERE datname = current_database()"));
}

void drop_worker_database(const WorkerDatabase& worker) {
  pq::Connection lobby = connect_to_lobby(worker, {worker.name});
  // An interrupted DROP DATABASE leaves one that nobody can enter again.
  const Rows found = lobby.query(
      sql("SELECT datconnlimit = -2 FROM pg_database WHERE datname = {}", Text{worker.name}));
  if (!found.empty()) {
    if (!found.front().get<bool>(0) && !wind_up(worker)) return;
    lobby.execute(sql("DROP DATABASE IF EXISTS {} (FORCE)", Identifier{worker.name}));
  }
  lobby.execute(statement_to_forget_coordinator(worker.cluster));
  // Tools expect this one on every server. pg_dumpall --clean makes it again only where it runs.
  if (worker.name == "postgres") lobby.execute(sql("CREATE DATABASE postgres TEMPLATE template0"));
}

}  // namespace cleave::extension
