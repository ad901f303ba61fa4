#include "extension/ddl/table/version_guard.h"

#include <utility>

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/catalog/scan.h"
#include "extension/catalog/statement_source.h"
#include "extension/pg/statement.h"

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

// Those of cleave_internal also serve views, change streams and the end of interrupted commits.
bool is_users_function(Oid function) {
  const Oid extension = getExtensionOfObject(ProcedureRelationId, function);
  return extension != InvalidOid && extension == get_extension_oid("cleave", /*missing_ok=*/true) &&
         strcmp(get_namespace_name(get_func_namespace(function)), "cleave_internal") != 0;
}

}  // namespace

void refuse_change_across_versions(Oid relation) {
  if (find_distributed_table(relation) || find_shard(relation) || is_reference_table(relation)) {
    require_same_versions();
  }
}

void refuse_query_across_versions(QueryDesc* query, int /*flags*/) {
  pg_entry([&] {
    if (must_refuse()) check_tables(query->plannedstmt->rtable);
  });
}

void refuse_copy_across_versions(Statement& statement) {
  if (const RangeVar* table = statement.loaded_table(); table != nullptr && must_refuse()) {
    refuse_change_across_versions(find_relation(table));
  }
  statement.run();
}

void refuse_use_across_versions(const ObjectEvent& event) {
  if (event.id < FirstNormalObjectId ||
      (event.type != OAT_FUNCTION_EXECUTE && event.type != OAT_TRUNCATE))
    return;
  pg_entry([&] {
    if (!must_refuse()) return;
    if (event.type == OAT_TRUNCATE) return refuse_change_across_versions(event.id);
    if (pg_call(is_users_function, event.id)) require_same_versions();
  });
}

}  // namespace cleave::extension
