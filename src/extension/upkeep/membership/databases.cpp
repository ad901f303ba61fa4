#include "extension/upkeep/membership/databases.h"

#include "extension/cluster/node/claim.h"
#include "extension/cluster/transaction/transaction.h"
#include "extension/pg/process/background.h"
#include "extension/pg/spi.h"
#include "extension/pg/transaction.h"
#include "extension/upkeep/membership/errands.h"
#include "extension/upkeep/membership/eviction.h"
#include "extension/upkeep/membership/side_commit.h"

extern "C" {
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

constexpr SqlState kDuplicateDatabase{"42P04"};
constexpr std::chrono::seconds kWaitForCommits{10};

// The statement that is running, if it is one of these.
const CreatedbStmt* creating = nullptr;

class Creating {
 public:
  explicit Creating(const CreatedbStmt* command) { creating = command; }
  Creating(const Creating&) = delete;
  Creating& operator=(const Creating&) = delete;
  ~Creating() { creating = nullptr; }
};

// What the databases that the current transaction has renamed were called before it.
std::map<DatabaseId, std::string>& former_names() {
  struct FormerNames : std::map<DatabaseId, std::string> {};
  return Transaction::part<FormerNames>();
}

std::optional<std::string> option_of(const List* options, std::string_view name) {
  for (DefElem* option : nodes_of<DefElem>(options)) {
    if (option->defname == name && option->arg != nullptr) return pg_call(defGetString, option);
  }
  return std::nullopt;
}

// With the lock that the server is about to take. Empty if there is no such database.
std::optional<DatabaseId> lock_database(const std::string& name, LOCKMODE mode) {
  while (const Oid id = pg_call(get_database_oid, name.c_str(), /*missing_ok=*/true)) {
    pg_call(LockSharedObject, DatabaseRelationId, id, 0, mode);
    if (pg_call(get_database_oid, name.c_str(), /*missing_ok=*/true) == id) return DatabaseId{id};
    pg_call(UnlockSharedObject, DatabaseRelationId, id, 0, mode);
  }
  return std::nullopt;
}

// A statement that the server will refuse to this role must disturb nothing first.
bool is_permitted(DatabaseId database, const Sql& condition) {
  return catalog_session().value<bool>(
      sql("SELECT {} FROM pg_database, pg_roles r, pg_has_role(r.oid, datdba, 'USAGE') owns,"
          " LATERAL (SELECT rolsuper OR rolcreatedb) AS may (creates)"
          " WHERE pg_database.oid = {} AND r.oid = {}",
          condition, database, GetUserId()));
}

// False then. Whatever needs the database later says why it cannot be reached.
bool unless_unreachable(const std::function<bool()>& question) {
  try {
    return question();
  } catch (const Error& error) {
    if (error.state() != sqlstate::kCannotConnect || error.detail().ends_with("timed out")) throw;
    return false;
  }
}

bool is_there(const WorkerDatabase& worker) {
  return unless_unreachable([&] {
    worker.connect();
    return true;
  });
}

bool workers_have_open_commits(DatabaseId database) {
  return std::ranges::any_of(listed_workers(database), [](const ListedNode& worker) {
    return unless_unreachable([&] { return has_open_commits(database_on(worker)); });
  });
}

// A commit that was interrupted keeps a worker's database in use, and only the maintenance, in the
// coordinator's database, knows its outcome. If time runs out, that worker refuses the statement.
std::optional<DatabaseId> lock_quiet_database(const std::string& name, LOCKMODE mode,
                                              const Sql& permission) {
  for (const Deadline limit = after(kWaitForCommits);;) {
    const std::optional<DatabaseId> database = lock_database(name, mode);
    if (!database || !is_permitted(*database, permission)) return database;
    for (const ListedNode& worker : listed_workers(*database)) catch_up_with(worker.node);
    if (!evict_own_processes(*database, /*forced=*/false) || Clock::now() >= limit ||
        !workers_have_open_commits(*database)) {
      return database;
    }
    pg_call(UnlockSharedObject, DatabaseRelationId, database->value(), 0, mode);
    while (Clock::now() < limit && workers_have_open_commits(*database)) {
      latch_waiter().sleep_until(after(Milliseconds{50}));
    }
  }
}

// The OID shows that the name still means the database whose identity was checked.
Sql renaming(const std::string& from, Oid id, const std::string& to) {
  return sql("DO {}", Text{sql(R"(
      BEGIN
          ALTER DATABASE {} RENAME TO {};
          IF NOT EXISTS (SELECT FROM pg_database WHERE (oid, datname) = ({}, {})) THEN
              RAISE 'database "%" has just been replaced', {} USING ERRCODE = '55000';
          END IF;
      EXCEPTION WHEN duplicate_database THEN
          RAISE 'database "%" already exists', {} USING ERRCODE = '42P04',
              HINT = 'Drop or rename it there, or choose another name.';
      END)",
                               Identifier{from}, Identifier{to}, id, Text{to}, Text{from}, Text{to})
                               .text()});
}

// A worker's copy is made under a name of its own, which tells whose it is if a crash leaves it.
// It gets its identity there, and its real name when the coordinator commits.
class WorkerCopy {
 public:
  explicit WorkerCopy(const WorkerDatabase& original)
      : errand_(Errand::Task::drop_copy, original),
        lobby_(connect_to_lobby(original, {original.name}, errand_.application())) {
    if (lobby_.query(sql("SELECT FROM pg_database WHERE datname = {}", Text{creating->dbname}))
            .empty()) {
      return;
    }
    throw Error(kDuplicateDatabase, "database \"{}\" already exists on {}", creating->dbname,
                original.node.title())
        .with_hint("Drop or rename it there, or choose another name.");
  }

  void start() {
    vacate(errand_.worker);
    leave_errand_ahead(errand_);
    const std::optional<std::string> strategy = option_of(creating->options, "strategy");
    lobby_.send(sql("CREATE DATABASE {} TEMPLATE {} {}", Identifier{errand_.copy()},
                    Identifier{errand_.worker.name},
                    strategy ? sql("STRATEGY {}", Text{*strategy}) : Sql{}));
  }

  void finish(const std::string& cluster) {
    const WorkerDatabase& original = errand_.worker;
    try {
      lobby_.finish();
    } catch (const Error& error) {
      throw Error(error.state(), "cannot copy database \"{}\" on {}", original.name,
                  original.node.title())
          .with_detail("{}. {}", error.message(), error.detail());
    }
    const auto id =
        WorkerDatabase{original.node, errand_.copy(), original.cluster}.connect().value<Oid>(
            sql("UPDATE cleave_internal.membership SET cluster_id = {};"
                " SELECT oid FROM pg_database"
                " WHERE datname = current_database()",
                Text{cluster}));
    run_at_commit({original, lobby_.value<std::string>(server_id_query()),
                   renaming(errand_.copy(), id, creating->dbname)});
    withdraw_errand(errand_);
  }

 private:
  Errand errand_;
  pq::Connection lobby_;
};

// As VACUUM does. The server allows these statements in no transaction block.
void commit_and_go_on() {
  pg_call([] {
    if (ActiveSnapshotSet()) PopActiveSnapshot();
    CommitTransactionCommand();
    StartTransactionCommand();
  });
}

constexpr const char* kWhyInherited =
    "This server is a copy of the one that added the node, or has moved, and the original may "
    "still need it.";

std::vector<Errand> dissolve_cluster(DatabaseId database, const std::string& name) {
  std::vector<Errand> errands;
  for (const ListedNode& worker : listed_workers(database)) {
    if (worker.is_inherited()) {
      report(WARNING, fmt::format("database \"{}\" stays on {}", name, worker.node.title()),
             kWhyInherited,
             fmt::format("If nothing does, run this there, or its slots keep WAL: {}",
                         sql("DROP DATABASE {} (FORCE)", Identifier{name}).text()));
      continue;
    }
    leave_errand(errands.emplace_back(Errand::Task::drop_database,
                                      WorkerDatabase{worker.node, name, worker.cluster}));
  }
  unlist_cluster(database);
  return errands;
}

void try_errand(const Errand& errand) {
  try {
    // A rename may still be prepared there.
    complete_commits_at(errand.worker.node, errand.worker.node);
    run_errand(errand);
  } catch (const Error& error) {
    report(WARNING,
           fmt::format("database \"{}\" is not yet dropped on {}", errand.worker.name,
                       errand.worker.node.title()),
           fmt::format("{}. {}", error.message(), error.detail()),
           "It is tried again until it succeeds. The view cleave.errands lists what is left.");
  }
}

}  // namespace

std::string template_of(const CreatedbStmt* command) {
  return option_of(command->options, "template").value_or("template1");
}

WorkerDatabase database_on(const ListedNode& worker) {
  const auto former = former_names().find(worker.database);
  if (former != former_names().end()) return {worker.node, former->second, worker.cluster};
  // It may have been dropped since it was listed, and then no connection finds it.
  const char* name = pg_call(get_database_name, worker.database.value());
  return {worker.node, name != nullptr ? name : "", worker.cluster};
}

void run_create_database(Statement& statement) {
  pg_call(PreventInTransactionBlock, statement.is_top_level(), "CREATE DATABASE");
  const auto* command = statement.tree<CreatedbStmt>();
  if (pg_call(get_database_oid, command->dbname, /*missing_ok=*/true) == InvalidOid) {
    lock_quiet_database(template_of(command), ShareLock,
                        sql("creates AND (owns OR datistemplate)"));
  }
  const Creating scope(command);
  statement.run();
}

void on_database_created(DatabaseId database) {
  if (creating == nullptr) return;
  const std::string name = template_of(creating);
  const DatabaseId original{pg_call(get_database_oid, name.c_str(), /*missing_ok=*/false)};
  if (!listed_cluster(original)) return;
  const auto cluster = catalog_session().value<std::string>(sql("SELECT gen_random_uuid()"));
  std::vector<ClusterNode> nodes;
  std::vector<WorkerCopy> copies;
  for (const ListedNode& worker : listed_workers(original)) {
    nodes.push_back(worker.node);
    copies.emplace_back(database_on(worker));
  }
  for (WorkerCopy& copy : copies) copy.start();
  for (WorkerCopy& copy : copies) copy.finish(cluster);
  list_cluster(database, cluster, nodes);
}

void run_drop_database(Statement& statement) {
  pg_call(PreventInTransactionBlock, statement.is_top_level(), "DROP DATABASE");
  const auto* command = statement.tree<DropdbStmt>();
  const std::optional<DatabaseId> database = lock_database(command->dbname, AccessExclusiveLock);
  if (!database || database->value() == MyDatabaseId) return statement.run();
  if (is_permitted(*database, sql("owns AND NOT datistemplate"))) {
    evict_own_processes(*database, is_on(command->options, "force"));
  }
  const std::string name = command->dbname;
  statement.run();
  const std::vector<Errand> errands = dissolve_cluster(*database, name);
  if (errands.empty()) return;
  commit_and_go_on();
  std::ranges::for_each(errands, try_errand);
}

void on_extension_dropped() {
  dissolve_cluster(DatabaseId{MyDatabaseId}, pg_call(get_database_name, MyDatabaseId));
}

void run_rename_database(Statement& statement) {
  const auto* command = statement.tree<RenameStmt>();
  const std::string from = command->subname;
  const std::string to = command->newname;
  if (pg_call(get_database_oid, from.c_str(), /*missing_ok=*/true) == MyDatabaseId ||
      pg_call(get_database_oid, to.c_str(), /*missing_ok=*/true) != InvalidOid) {
    return statement.run();
  }
  const std::optional<DatabaseId> database =
      lock_quiet_database(from, AccessExclusiveLock, sql("creates AND owns"));
  statement.run();
  if (!database) return;
  former_names().try_emplace(*database, from);
  for (const ListedNode& listed : listed_workers(*database)) {
    const WorkerDatabase worker = database_on(listed);
    // It may have been renamed there first.
    if (worker.name == from && !is_there(worker) && is_there({worker.node, to, worker.cluster}))
      continue;
    if (listed.is_inherited()) {
      throw Error(sqlstate::kWrongState, "cannot rename database \"{}\" on {}", from,
                  worker.node.title())
          .with_detail("{}", kWhyInherited)
          .with_hint("{}", kHowToTakeOver);
    }
    const Oid id = vacate(worker);
    run_at_commit({worker, worker.connect().value<std::string>(server_id_query()),
                   renaming(from, id, to), from});
  }
}

}  // namespace cleave::extension
