#include "extension/upkeep/membership/maintenance.h"

#include "extension/capture/hold/release.h"
#include "extension/capture/publication/copies.h"
#include "extension/catalog/scan.h"
#include "extension/cluster/node/identity.h"
#include "extension/cluster/node/nodes.h"
#include "extension/cluster/snapshot/moment.h"
#include "extension/cluster/transaction/deadlock.h"
#include "extension/cluster/transaction/resolver.h"
#include "extension/pg/process/background.h"
#include "extension/pg/process/registry.h"
#include "extension/upkeep/membership/eviction.h"
#include "extension/upkeep/membership/tenure.h"

namespace cleave::extension {
namespace {

constexpr Milliseconds kRound{500};
// While change streams are held.
constexpr Milliseconds kQuickRound{50};

void look_after(Probe& probe) {
  // First, so that a worker that has restarted knows its prepared transactions before they end.
  probe.ask(statement_for_horizon(), [](const Rows& /*none*/) {});
  resolve_prepared_transactions(probe);
  report_tenure(probe);
}

// After a restart of either side, readers may be waiting for what was left prepared.
void look_after_at_once(Probe& probe) {
  forget_reports_to(probe.node().id);
  in_transaction([&] {
    if (extension_installed() && own_identity()) look_after(probe);
  });
}

// Returns whether there is a reason to go on.
bool follow_node_list(Probes& probes) {
  // The first worker may be just about to be committed.
  if (worker_nodes().empty() && extension_installed()) lock_node_list();
  const std::vector<ClusterNode> nodes = worker_nodes();
  std::erase_if(probes, [&](const auto& probe) {
    return std::ranges::count(nodes, probe.first, &ClusterNode::id) == 0;
  });
  for (const ClusterNode& node : nodes) {
    probes[node.id].aim_at(node);
    probes[node.id].on_connect = look_after_at_once;
  }
  if (nodes.empty()) forget_job(key_of(kMaintenance));
  return !nodes.empty();
}

bool begin_round(Probes& probes) {
  bool goes_on = false;
  in_transaction([&] {
    goes_on = !is_wanted(DatabaseId{MyDatabaseId}) && follow_node_list(probes);
    for (auto& [id, probe] : probes) {
      if (goes_on && probe.is_idle()) look_after(probe);
    }
  });
  return goes_on;
}

void tend_holds(Probes& probes, Deadline end) {
  do {
    const Deadline quick = std::min(end, after(kQuickRound));
    while (Clock::now() < quick) attend(probes, quick);
    bool recent = false;
    in_transaction([&] { recent = extension_installed() && release_holds(probes); });
    while (!recent && Clock::now() < end) attend(probes, end);
  } while (Clock::now() < end);
}

void maintain() {
  const auto database = process_argument<DatabaseId>();
  if (!claim_job({database, kMaintenance})) return;
  connect_process(database);
  Probes probes;
  while (begin_round(probes)) {
    const Deadline end = after(kRound);
    for (auto& [id, probe] : probes) probe.advance();
    break_deadlocks(probes);
    complete_publications(probes);
    tend_holds(probes, end);
  }
}

}  // namespace

void ask_for_maintenance() { ask_of_job(key_of(kMaintenance), {}); }

void start_maintenance(DatabaseId database) {
  BackgroundWorkerHandle* handle =
      start_process(describe_process("cleave_maintain", "cleave maintenance", database));
  if (handle != nullptr) return pfree(handle);
  report(WARNING, "cleave's maintenance waits for a background process",
         "Until it runs, interrupted commits stay open and deadlocks across nodes are not found.",
         "Raise max_worker_processes.");
}

}  // namespace cleave::extension

extern "C" PGDLLEXPORT void cleave_maintain(Datum /*unused*/) {
  cleave::extension::pg_entry(cleave::extension::maintain);
}
