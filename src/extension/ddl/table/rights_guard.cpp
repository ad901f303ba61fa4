#include "extension/ddl/table/rights_guard.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/scan.h"
#include "extension/cluster/serve/operations.h"
#include "extension/pg/inlining.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/statement.h"
#include "extension/pg/version.h"

extern "C" {
#include "catalog/pg_authid.h"
#include "executor/executor.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/guc.h"
}

namespace cleave::extension {
namespace {

// By a setting that nothing in the session can change.
bool is_coordinators_session() {
  static const bool is = *GetConfigOption("cleave.coordinator_version", false, false) != '\0';
  return is;
}

// The write would pass by the triggers, policies and foreign keys, which are on the coordinator.
[[noreturn]] void refuse_function_on_worker(std::string_view action) {
  throw Error(sqlstate::kNotSupported, "a function that runs on a worker cannot {}", action)
      .with_detail("Workers run the functions of indexes, checks and domains.")
      .with_hint("Make the change in a trigger, which runs on the coordinator.");
}

bool is_for_owner_only(Oid table, Oid role, bool writes) {
  // It has none of its table's policies, and GRANT ... ON ALL TABLES reaches it.
  if (is_scratch_relation(table)) return true;
  // A write to a shard passes by its table's rules and statement triggers. A row of cleave's
  // catalog can name the role as which to run, or the host to which to send the credentials.
  return writes && pg_call(has_privs_of_role, role, ROLE_PG_WRITE_ALL_DATA) &&
         (find_shard(table) || is_catalog_relation(table));
}

void check_access(const Rights& rights) {
  const Oid table = rights.relid;
  const Oid role = rights.checkAsUser != InvalidOid ? rights.checkAsUser : GetUserId();
  const bool writes = (rights.requiredPerms & (ACL_INSERT | ACL_UPDATE | ACL_DELETE)) != 0;
  const bool is_superuser = pg_call(superuser_arg, role);
  if (writes && is_coordinators_session() && (serves_a_role() || !is_superuser) &&
      (find_shard(table) || find_distributed_table(table))) {
    refuse_function_on_worker(fmt::format("write to \"{}\"", relation_name(table)));
  }
  if (!is_superuser && is_for_owner_only(table, role, writes) &&
      !pg_call(has_privs_of_role, role, relation_owner(table))) {
    throw Error(sqlstate::kInsufficientPrivilege, "permission denied for table {}",
                relation_name(table));
  }
}

}  // namespace

void check_accesses(const List* all_rights) {
  for (int at = 0; at < list_length(all_rights); ++at) {
    const auto* rights = static_cast<const Rights*>(list_nth(all_rights, at));
    // The second is also true of the coordinator's own queries on a worker.
    if (rights->requiredPerms == ACL_NO_RIGHTS || rights->checkAsUser == BOOTSTRAP_SUPERUSERID) {
      continue;
    }
    pg_entry([&] { check_access(*rights); });
  }
}

// An owner is lent rights while a worker carries out its DDL, and the next request may be another
// role's. So a user's function must leave nothing behind there.
void refuse_ddl_of_users_function(Statement& statement) {
  const bool on_worker = is_coordinators_session();
  // Nor in a user's session that delivers other roles' queued rows: a temporary type would hide a
  // real one from that user.
  const bool delivers = has_stopped_inlining() && !is_background_process();
  if ((on_worker || delivers) && !statement.is_subcommand() && !pg_call(superuser) &&
      !is_served_command(statement.text)) {
    const LogStmtLevel level = pg_call(GetCommandLogLevel, statement.tree<Node>());
    const char* command = pg_call(CreateCommandName, statement.tree<Node>());
    if (on_worker && level <= LOGSTMT_MOD)
      refuse_function_on_worker(fmt::format("execute {}", command));
    if (delivers && level == LOGSTMT_DDL) {
      throw Error(sqlstate::kNotSupported, "a function cannot execute {} for a queued row", command)
          .with_hint("Insert the row with cleave.async_insert off.");
    }
  }
  statement.run();
}

}  // namespace cleave::extension
