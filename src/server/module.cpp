// What the server runs when it loads the library.

#include "server/backup/dump.h"
#include "server/backup/upgrade.h"
#include "server/bridge/guard.h"
#include "server/catalog/versions.h"
#include "server/cluster/node_wait.h"
#include "server/cluster/transaction.h"
#include "server/ddl/hooks.h"
#include "server/ddl/version_guard.h"
#include "server/decode/decoder_path.h"
#include "server/decode/origin_policy.h"
#include "server/handoff/order.h"
#include "server/identity/hooks.h"
#include "server/membership/shared_objects.h"
#include "server/process/fault_points.h"
#include "server/process/registry.h"
#include "server/publication/hooks.h"
#include "server/publication/initial_copy.h"
#include "server/queue/enqueue.h"
#include "server/random/draw.h"
#include "server/reference/changes.h"
#include "server/reference/ddl.h"
#include "server/route/route.h"
#include "server/snapshot/guard.h"
#include "server/stub/stub.h"
#include "server/worker/launcher.h"
#include "server/worker/search_hook.h"
#include "server/worker/settings.h"
#include "server/worker/transaction_block.h"

extern "C" {
#include "utils/guc.h"

PG_MODULE_MAGIC;
}

namespace cleave::server {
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
}  // namespace cleave::server

extern "C" PGDLLEXPORT void _PG_init() {  // NOLINT(bugprone-reserved-identifier)
  cleave::server::pg_entry(cleave::server::load);
}
