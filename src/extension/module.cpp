// What the server runs when it loads the library.

#include "extension/capture/decode/decoder_path.h"
#include "extension/capture/decode/origin_policy.h"
#include "extension/capture/publication/initial_copy.h"
#include "extension/catalog/versions.h"
#include "extension/cluster/node/nodes.h"
#include "extension/hooks/hooks.h"
#include "extension/pg/shared.h"
#include "extension/query/route/route.h"
#include "extension/query/stub/scan.h"
#include "extension/queue/enqueue.h"
#include "extension/reshard/control/settings.h"
#include "extension/upkeep/backup/dump.h"
#include "extension/upkeep/launcher.h"

extern "C" {
#include "storage/ipc.h"
#include "utils/guc.h"

PG_MODULE_MAGIC;
}

namespace cleave::extension {
namespace {

shmem_request_hook_type other_memory_request = nullptr;
shmem_startup_hook_type other_memory_startup = nullptr;

void install_memory_hooks() {
  other_memory_request = std::exchange(shmem_request_hook, [] {
    if (other_memory_request != nullptr) other_memory_request();
    SharedArea::request_all();
  });
  other_memory_startup = std::exchange(shmem_startup_hook, [] {
    if (other_memory_startup != nullptr) other_memory_startup();
    SharedArea::lay_out_all();
  });
}

void load() {
  if (!process_shared_preload_libraries_in_progress) {
    throw Error(sqlstate::kWrongState, "cleave must be loaded when the server starts")
        .with_hint(
            "Add cleave to shared_preload_libraries in postgresql.conf, as in "
            "shared_preload_libraries = 'cleave', and restart the server.");
  }
  define_origin_setting();
  define_initial_copy_setting();
  define_settings();
  define_node_settings();
  define_queue_settings();
  define_version_settings();
  define_dump_setting();
  register_routing();
  register_remote_scan();
  pg_call(MarkGUCPrefixReserved, "cleave");
  put_decoders_on_library_path();

  install_memory_hooks();
  install_statement_hooks();
  install_query_hooks();
  install_transaction_hooks();
  if (!IsBinaryUpgrade) register_launcher();
}

}  // namespace
}  // namespace cleave::extension

extern "C" PGDLLEXPORT void _PG_init() {  // NOLINT(bugprone-reserved-identifier)
  cleave::extension::pg_entry(cleave::extension::load);
}
