#include "extension/upkeep/membership/shared_objects.h"

#include "extension/upkeep/membership/databases.h"
#include "extension/upkeep/membership/roles.h"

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

}  // namespace

void carry_shared_objects(Statement& statement) {
  const SharedHandler handler = shared_handler_for(statement.tree<Node>());
  const bool is_about_roles = handler == run_role_statement || handler == run_rename_role;
  // The server refuses these statements in the first two states.
  if (handler == nullptr || XactReadOnly || IsInParallelMode() || IsBinaryUpgrade ||
      !IsUnderPostmaster || is_sent_by_a_coordinator() ||
      (is_about_roles && listed_workers().empty())) {
    return statement.run();
  }
  handler(statement);
}

void follow_shared_object(const ObjectEvent& event) {
  if (event.type == OAT_POST_CREATE && event.catalog == DatabaseRelationId) {
    pg_entry([&] { on_database_created(DatabaseId{event.id}); });
  } else if (event.type == OAT_DROP && event.catalog == ExtensionRelationId &&
             event.id == get_extension_oid("cleave", /*missing_ok=*/true)) {
    pg_entry(on_extension_dropped);
  }
}

}  // namespace cleave::extension
