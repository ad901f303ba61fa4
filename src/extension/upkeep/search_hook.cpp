#include "extension/upkeep/search_hook.h"

#include <utility>

#include "extension/catalog/versions.h"
#include "extension/cluster/node/directory.h"
#include "extension/pg/process/registry.h"
#include "extension/pg/scope.h"
#include "extension/upkeep/membership/databases.h"

extern "C" {
#include "access/xact.h"
#include "commands/dbcommands.h"
#include "tcop/utility.h"
}

namespace cleave::extension {
namespace {

ProcessUtility_hook_type utility_after_search = nullptr;
std::set<DatabaseId> to_search;
bool has_updated = false;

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

void note_database_to_search(PlannedStmt* planned, const char* text, bool read_only_tree,
                             ProcessUtilityContext context, ParamListInfo parameters,
                             QueryEnvironment* environment, DestReceiver* destination,
                             QueryCompletion* completion) {
  const auto run = [&] {
    (utility_after_search != nullptr ? utility_after_search : standard_ProcessUtility)(
        planned, text, read_only_tree, context, parameters, environment, destination, completion);
  };
  const Node* statement = planned->utilityStmt;
  if (updates_cleave(statement)) {
    return pg_entry([&] {
      const InternalWrites internal;
      // Before it too, so that an abort takes back what the script's statements have seen.
      announce_extension_version();
      pg_call(run);
      announce_extension_version();
      to_search.emplace(MyDatabaseId);
      has_updated = true;
    });
  }
  run();
  if (!IsA(statement, CreatedbStmt) && !IsA(statement, AlterDatabaseStmt)) return;
  pg_entry([&] {
    const char* name = database_to_search(statement);
    if (name == nullptr) return;
    pg_call(CommandCounterIncrement);
    to_search.emplace(pg_call(get_database_oid, name, /*missing_ok=*/false));
  });
}

// The transaction has committed, so this must not fail.
void ask_for_search(DatabaseId database) {
  try {
    ask_of_job({database, kSearch}, {});
  } catch (const Error& error) {
    report(WARNING, "cleave's background workers have not started", error.message(),
           "Run ALTER EXTENSION cleave UPDATE in that database later.");
  }
}

void search_at_commit(XactEvent event, void* /*unused*/) {
  if (to_search.empty()) return;
  pg_entry([&] {
    if (event == XACT_EVENT_PRE_PREPARE && has_updated) {
      throw Error(sqlstate::kNotSupported, "cannot prepare a transaction that has updated cleave")
          .with_hint("Use COMMIT.");
    }
    if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
      return;
    if (event == XACT_EVENT_COMMIT) std::ranges::for_each(to_search, ask_for_search);
    to_search.clear();
    has_updated = false;
  });
}

}  // namespace

void install_search_hook() {
  utility_after_search = std::exchange(ProcessUtility_hook, note_database_to_search);
  pg_call(RegisterXactCallback, search_at_commit, nullptr);
}

}  // namespace cleave::extension
