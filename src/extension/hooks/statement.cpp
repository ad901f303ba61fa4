// A utility statement, and the objects that it changes.

#include "extension/pg/statement.h"

#include "extension/capture/publication/hooks.h"
#include "extension/cluster/random/draw.h"
#include "extension/cluster/serializable/conflicts.h"
#include "extension/cluster/snapshot/ledger.h"
#include "extension/cluster/snapshot/moment.h"
#include "extension/cluster/transaction/transaction.h"
#include "extension/ddl/table/dropped_objects.h"
#include "extension/ddl/table/event_triggers.h"
#include "extension/ddl/table/hooks.h"
#include "extension/ddl/table/lost_parts.h"
#include "extension/ddl/table/reference.h"
#include "extension/ddl/table/rights_guard.h"
#include "extension/ddl/table/site_changes.h"
#include "extension/ddl/table/validation.h"
#include "extension/ddl/table/version_guard.h"
#include "extension/hooks/hooks.h"
#include "extension/pg/inlining.h"
#include "extension/query/horizon/guard.h"
#include "extension/queue/ddl_hook.h"
#include "extension/reshard/control/transaction_block.h"
#include "extension/upkeep/backup/dump.h"
#include "extension/upkeep/membership/shared_objects.h"
#include "extension/upkeep/search_hook.h"

namespace cleave::extension {
namespace {

ProcessUtility_hook_type other_utility = nullptr;
object_access_hook_type other_object_access = nullptr;
needs_fmgr_hook_type other_needs_call = nullptr;
fmgr_hook_type other_call = nullptr;

void run_in_server(Statement& it) {
  pg_call(other_utility, it.planned, it.text, it.read_only_tree, it.context, it.parameters,
          it.environment, it.destination, it.completion);
}

// Each step runs the later ones, so what it does afterwards comes in the opposite order.
constexpr Statement::Step kStatement[] = {
    follow_dump,
    // These two work in a database without the extension, or with another version of it.
    carry_shared_objects,
    note_database_to_search,
    refuse_copy_across_versions,
    draw_for_copy,
    // Rows that are on their way arrive before the table changes.
    keep_reference_copies,
    deliver_before_ddl,
    renew_snapshot_of_statement,
    note_transaction_block,
    note_snapshot_import,
    note_unlogged_copy,
    refuse_ddl_of_users_function,
    // These two go on once the workers have the statement's changes.
    validate_on_coordinator,
    send_site_changes,
    run_as_on_plain_table,
    adapt_publication_command,
    run_in_server,
};

constexpr void (*kObjectEvent[])(const ObjectEvent&) = {
    // These three ask about a shard that follow_object_change takes out of the catalog.
    track_dropped_stub,         note_lost_part,       note_dropped_object,     follow_object_change,
    refuse_use_across_versions, follow_shared_object, forget_dropped_database,
};

void on_statement(PlannedStmt* planned, const char* text, bool read_only_tree,
                  ProcessUtilityContext context, ParamListInfo parameters,
                  QueryEnvironment* environment, DestReceiver* destination,
                  QueryCompletion* completion) {
  pg_entry([&] {
    Statement{kStatement, planned,     text,        read_only_tree, context,
              parameters, environment, destination, completion}
        .run();
  });
}

void on_object(ObjectAccessType type, Oid catalog, Oid id, int column, void* argument) {
  if (other_object_access != nullptr) other_object_access(type, catalog, id, column, argument);
  for (const auto step : kObjectEvent) step({type, catalog, id, column, argument});
}

bool needs_call(Oid function) {
  return is_watched_trigger(function) || is_kept_from_inlining(function) ||
         (other_needs_call != nullptr && other_needs_call(function));
}

void on_call(FmgrHookEventType event, FmgrInfo* function, Datum* state) {
  if (other_call != nullptr) other_call(event, function, state);
  if (event == FHET_START) intercept_watched_trigger(function);
}

}  // namespace

void install_statement_hooks() {
  other_utility = std::exchange(ProcessUtility_hook, on_statement);
  if (other_utility == nullptr) other_utility = standard_ProcessUtility;
  other_object_access = std::exchange(object_access_hook, on_object);
  other_needs_call = std::exchange(needs_fmgr_hook, needs_call);
  other_call = std::exchange(fmgr_hook, on_call);
}

}  // namespace cleave::extension
