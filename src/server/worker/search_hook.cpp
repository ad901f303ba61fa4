#include "server/worker/search_hook.h"

#include <utility>

#include "server/bridge/scope.h"
#include "server/catalog/versions.h"
#include "server/process/registry.h"

extern "C" {
#include "access/xact.h"
#include "commands/dbcommands.h"
#include "commands/defrem.h"
#include "tcop/utility.h"
}

namespace cleave::server {
namespace {

ProcessUtility_hook_type utility_after_search = nullptr;
std::optional<DatabaseId> to_search;

bool updates_cleave(const Node* statement) {
  return IsA(statement, AlterExtensionStmt) &&
         strcmp(castNode(AlterExtensionStmt, statement)->extname, "cleave") == 0;
}

// The stock templates hold no jobs, nodes or queue.
bool copies_database(const Node* statement) {
  return IsA(statement, CreatedbStmt) &&
         std::ranges::any_of(
             nodes_of<DefElem>(castNode(CreatedbStmt, statement)->options), [](DefElem* option) {
               if (strcmp(option->defname, "template") != 0 || option->arg == nullptr) return false;
               const std::string_view name = pg_call(defGetString, option);
               return name != "template0" && name != "template1";
             });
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
      to_search = DatabaseId{MyDatabaseId};
    });
  }
  run();
  if (!IsA(statement, CreatedbStmt)) return;
  pg_entry([&] {
    if (!copies_database(statement)) return;
    pg_call(CommandCounterIncrement);
    to_search = DatabaseId{pg_call(get_database_oid, castNode(CreatedbStmt, statement)->dbname,
                                   /*missing_ok=*/false)};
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
  if (!to_search) return;
  pg_entry([&] {
    if (event == XACT_EVENT_PRE_PREPARE) {
      throw Error(sqlstate::kNotSupported, "cannot prepare a transaction that has updated cleave")
          .with_hint("Use COMMIT.");
    }
    if (event == XACT_EVENT_COMMIT) ask_for_search(*std::exchange(to_search, std::nullopt));
    if (event == XACT_EVENT_ABORT) to_search.reset();
  });
}

}  // namespace

void install_search_hook() {
  utility_after_search = std::exchange(ProcessUtility_hook, note_database_to_search);
  pg_call(RegisterXactCallback, search_at_commit, nullptr);
}

}  // namespace cleave::server
