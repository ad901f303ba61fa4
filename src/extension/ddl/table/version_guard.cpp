#include "extension/ddl/table/version_guard.h"

#include <utility>

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/catalog/scan.h"
#include "extension/catalog/statement_source.h"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "executor/executor.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

ExecutorStart_hook_type start_after_guard = nullptr;
ProcessUtility_hook_type utility_after_guard = nullptr;
object_access_hook_type object_hook_after_guard = nullptr;

bool must_refuse() { return versions_differ() && !is_cleaves_own_work(); }

void check_tables(const List* tables) {
  for (int at = 0; at < list_length(tables); ++at) {
    const auto* table = list_nth_node(RangeTblEntry, tables, at);
    if (table->rtekind != RTE_RELATION) continue;
    if (table->rellockmode >= RowExclusiveLock || find_distributed_table(table->relid)) {
      refuse_change_across_versions(table->relid);
    }
  }
}

void guard_query(QueryDesc* query, int flags) {
  pg_entry([&] {
    if (must_refuse()) check_tables(query->plannedstmt->rtable);
  });
  (start_after_guard != nullptr ? start_after_guard : standard_ExecutorStart)(query, flags);
}

void guard_copy(PlannedStmt* planned, const char* text, bool read_only_tree,
                ProcessUtilityContext context, ParamListInfo parameters,
                QueryEnvironment* environment, DestReceiver* destination,
                QueryCompletion* completion) {
  if (IsA(planned->utilityStmt, CopyStmt)) {
    const auto* copy = castNode(CopyStmt, planned->utilityStmt);
    pg_entry([&] {
      if (copy->is_from && must_refuse()) {
        refuse_change_across_versions(find_relation(copy->relation));
      }
    });
  }
  (utility_after_guard != nullptr ? utility_after_guard : standard_ProcessUtility)(
      planned, text, read_only_tree, context, parameters, environment, destination, completion);
}

// Those of cleave_internal also serve views, change streams and the end of interrupted commits.
bool is_users_function(Oid function) {
  const Oid extension = getExtensionOfObject(ProcedureRelationId, function);
  return extension != InvalidOid && extension == get_extension_oid("cleave", /*missing_ok=*/true) &&
         strcmp(get_namespace_name(get_func_namespace(function)), "cleave_internal") != 0;
}

void guard_call_or_truncation(ObjectAccessType event, Oid catalog, Oid id, int column,
                              void* argument) {
  if (object_hook_after_guard != nullptr)
    object_hook_after_guard(event, catalog, id, column, argument);
  if (id < FirstNormalObjectId || (event != OAT_FUNCTION_EXECUTE && event != OAT_TRUNCATE)) return;
  pg_entry([&] {
    if (!must_refuse()) return;
    if (event == OAT_TRUNCATE) return refuse_change_across_versions(id);
    if (pg_call(is_users_function, id)) require_same_versions();
  });
}

}  // namespace

void refuse_change_across_versions(Oid relation) {
  if (find_distributed_table(relation) || find_shard(relation) || is_reference_table(relation)) {
    require_same_versions();
  }
}

void install_version_guard() {
  start_after_guard = std::exchange(ExecutorStart_hook, guard_query);
  utility_after_guard = std::exchange(ProcessUtility_hook, guard_copy);
  object_hook_after_guard = std::exchange(object_access_hook, guard_call_or_truncation);
}

}  // namespace cleave::extension
