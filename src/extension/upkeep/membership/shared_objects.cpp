#include "extension/upkeep/membership/shared_objects.h"

#include "extension/upkeep/membership/databases.h"
#include "extension/upkeep/membership/errands.h"
#include "extension/upkeep/membership/roles.h"
#include "extension/upkeep/membership/side_commit.h"

extern "C" {
#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_database.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "utils/guc.h"
}

namespace cleave::extension {
namespace {

using SharedHandler = void (*)(Statement&);

ProcessUtility_hook_type utility_after_shared = nullptr;
object_access_hook_type object_hook_after_shared = nullptr;

SharedHandler shared_handler_for(const Node* tree) {
  switch (nodeTag(tree)) {
    case T_CreatedbStmt:
      return run_create_database;
    case T_DropdbStmt:
      return run_drop_database;
    case T_RenameStmt: {
      const ObjectType type = castNode(RenameStmt, tree)->renameType;
      if (type == OBJECT_DATABASE) return run_rename_database;
      return type == OBJECT_ROLE ? run_rename_role : nullptr;
    }
    case T_AlterRoleStmt:
    case T_CreateRoleStmt:
    case T_DropOwnedStmt:
    case T_DropRoleStmt:
    case T_GrantRoleStmt:
      return run_role_statement;
    default:
      return nullptr;
  }
}

// Two servers may each be a worker of the other, and must not send a change back and forth.
bool is_sent_by_a_coordinator() {
  return *pg_call(GetConfigOption, "cleave.coordinator_version", false, false) != '\0' &&
         pg_call(superuser_arg, GetSessionUserId());
}

void process_shared(PlannedStmt* planned, const char* text, bool read_only_tree,
                    ProcessUtilityContext context, ParamListInfo parameters,
                    QueryEnvironment* environment, DestReceiver* destination,
                    QueryCompletion* completion) {
  const SharedHandler handler = shared_handler_for(planned->utilityStmt);
  // The server refuses these statements in the first two states.
  if (handler == nullptr || XactReadOnly || IsInParallelMode() || IsBinaryUpgrade ||
      !IsUnderPostmaster) {
    return utility_after_shared(planned, text, read_only_tree, context, parameters, environment,
                                destination, completion);
  }
  Statement statement{utility_after_shared, planned,     text,        read_only_tree, context,
                      parameters,           environment, destination, completion};
  pg_entry([&] {
    const bool is_about_roles = handler == run_role_statement || handler == run_rename_role;
    if (is_sent_by_a_coordinator() || (is_about_roles && listed_workers().empty())) {
      return statement.run();
    }
    handler(statement);
  });
}

void watch_shared(ObjectAccessType event, Oid catalog, Oid id, int column, void* argument) {
  if (object_hook_after_shared != nullptr) {
    object_hook_after_shared(event, catalog, id, column, argument);
  }
  if (event == OAT_POST_CREATE && catalog == DatabaseRelationId) {
    pg_entry([&] { on_database_created(DatabaseId{id}); });
  } else if (event == OAT_DROP && catalog == ExtensionRelationId &&
             id == get_extension_oid("cleave", /*missing_ok=*/true)) {
    pg_entry(on_extension_dropped);
  }
}

}  // namespace

void install_shared_object_hooks() {
  utility_after_shared =
      ProcessUtility_hook != nullptr ? ProcessUtility_hook : standard_ProcessUtility;
  ProcessUtility_hook = process_shared;
  object_hook_after_shared = std::exchange(object_access_hook, watch_shared);
  watch_for_errands();
  extend_transactions_to_servers();
}

}  // namespace cleave::extension
