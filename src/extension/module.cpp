// What the server runs when it loads the library.

#include "extension/capture/decode/decoder_path.h"
#include "extension/capture/decode/origin_policy.h"
#include "extension/capture/hold/order.h"
#include "extension/capture/publication/hooks.h"
#include "extension/capture/publication/initial_copy.h"
#include "extension/catalog/stub_scopes.h"
#include "extension/catalog/versions.h"
#include "extension/cluster/node/node_wait.h"
#include "extension/cluster/random/draw.h"
#include "extension/cluster/reference/changes.h"
#include "extension/cluster/transaction/transaction.h"
#include "extension/ddl/table/hooks.h"
#include "extension/ddl/table/reference.h"
#include "extension/ddl/table/version_guard.h"
#include "extension/pg/guard.h"
#include "extension/pg/process/fault_points.h"
#include "extension/pg/process/registry.h"
#include "extension/query/horizon/guard.h"
#include "extension/query/identity/hooks.h"
#include "extension/query/route/route.h"
#include "extension/queue/enqueue.h"
#include "extension/reshard/control/settings.h"
#include "extension/reshard/control/transaction_block.h"
#include "extension/upkeep/backup/dump.h"
#include "extension/upkeep/backup/upgrade.h"
#include "extension/upkeep/launcher.h"
#include "extension/upkeep/membership/shared_objects.h"
#include "extension/upkeep/search_hook.h"

extern "C" {
#include "utils/guc.h"

PG_MODULE_MAGIC;
}

namespace cleave::extension {
namespace {

void load() {
  if (!process_shared_preload_libraries_in_progress) {
    throw Error(sqlstate::kWrongState, "cleave must be loaded when the server starts")
        .with_hint(
            "Add cleave to shared_preload_libraries in postgresql.conf, as in "
            "shared_preload_libraries = 'cleave', and restart the server.");
  }
  define_origin_setting();
  define_initial_copy_setting();
  put_decoders_on_library_path();
  install_publication_hooks();
  install_ddl_hooks();
  define_settings();
  reserve_job_registry();
  reserve_fault_points();
  if (!IsBinaryUpgrade) register_launcher();
  watch_transaction_blocks();
  guard_old_snapshots();
  define_node_settings();
  reserve_node_waits();
  extend_transactions_to_nodes();
  watch_truncations();
  install_insert_queue();
  install_stub_hooks();
  watch_reference_changes();
  install_reference_hook();
  install_routing();
  install_identity_hooks();
  install_random_draws();
  define_version_settings();
  install_version_guard();
  install_search_hook();
  install_shared_object_hooks();
  watch_for_dumps();
  if (IsBinaryUpgrade) watch_for_end_of_upgrade();
  pg_call(MarkGUCPrefixReserved, "cleave");
}

}  // namespace
}  // namespace cleave::extension

extern "C" PGDLLEXPORT void _PG_init() {  // NOLINT(bugprone-reserved-identifier)
  cleave::extension::pg_entry(cleave::extension::load);
}
