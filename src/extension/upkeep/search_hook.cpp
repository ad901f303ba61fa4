#include "extension/upkeep/search_hook.h"

#include <utility>

#include "extension/catalog/versions.h"
#include "extension/cluster/node/directory.h"
#include "extension/pg/process/registry.h"
#include "extension/pg/scope.h"
#include "extension/pg/statement.h"
#include "extension/pg/transaction.h"
#include "extension/upkeep/membership/databases.h"

extern "C" {
#include "access/xact.h"
#include "commands/dbcommands.h"
#include "tcop/utility.h"
}

namespace cleave::extension {
namespace {

struct Searches {
  std::set<DatabaseId> databases;
  bool has_updated = false;
};

bool updates_cleave(const Node* statement) {
  return IsA(statement, AlterExtensionStmt) &&
         strcmp(castNode(AlterExtensionStmt, statement)->extname, "cleave") == 0;
}

// A copy has its template's jobs, nodes and queue. The launcher forgets those of a database while
// it allows no connections.
const char* database_to_search(const Node* statement) {
  if (IsA(statement, AlterDatabaseStmt)) return castNode(AlterDatabaseStmt, statement)->dbname;
  if (!IsA(statement, CreatedbStmt)) return nullptr;
  const auto* command = castNode(CreatedbStmt, statement);
  const std::string name = template_of(command);
  if (name != "template0" && name != "template1") return command->dbname;
  return listed_cluster(DatabaseId{pg_call(get_database_oid, name.c_str(), false)})
             ? command->dbname
             : nullptr;
}

// The transaction has committed, so this must not fail.
void ask_for_search(DatabaseId database) {
  try {
    ask_of_job({database, kSearch}, {});
  } catch (const Error& error) {
    report(WARNING, "cleave's background processes have not started", error.message(),
           "Run ALTER EXTENSION cleave UPDATE in that database later.");
  }
}

}  // namespace

void note_database_to_search(Statement& statement) {
  const Node* tree = statement.tree<Node>();
  if (updates_cleave(tree)) {
    const InternalWrites internal;
    // Before it too, so that an abort takes back what the script's statements have seen.
    announce_extension_version();
    statement.run();
    announce_extension_version();
    Transaction::part<Searches>().databases.emplace(MyDatabaseId);
    Transaction::part<Searches>().has_updated = true;
    return;
  }
  const bool may_name = IsA(tree, CreatedbStmt) || IsA(tree, AlterDatabaseStmt);
  statement.run();
  const char* name = may_name ? database_to_search(tree) : nullptr;
  if (name == nullptr) return;
  pg_call(CommandCounterIncrement);
  Transaction::part<Searches>().databases.emplace(
      pg_call(get_database_oid, name, /*missing_ok=*/false));
}

void start_searches() {
  if (const auto* due = Transaction::find<Searches>())
    std::ranges::for_each(due->databases, ask_for_search);
}

void refuse_prepare_with_update() {
  const auto* due = Transaction::find<Searches>();
  if (due == nullptr || !due->has_updated) return;
  throw Error(sqlstate::kNotSupported, "cannot prepare a transaction that has updated cleave")
      .with_hint("Use COMMIT.");
}

}  // namespace cleave::extension
