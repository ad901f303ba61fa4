#include "extension/upkeep/membership/tenure.h"

#include "extension/catalog/scan.h"
#include "extension/cluster/node/directory.h"
#include "extension/cluster/node/identity.h"
#include "extension/cluster/node/seat.h"
#include "extension/pg/process/background.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"

namespace cleave::extension {
namespace {

// Each report is a commit on the worker.
constexpr std::chrono::seconds kBetweenReports{1};

std::optional<ListedNode> inherited_worker(std::optional<NodeId> only = std::nullopt) {
  for (const ListedNode& listed : listed_workers(DatabaseId{MyDatabaseId})) {
    if (listed.node.id == only.value_or(listed.node.id) && listed.is_inherited()) return listed;
  }
  return std::nullopt;
}

// pg_upgrade carries this over, and none of the server's notes.
void record_run(const std::string& run) {
  const InternalWrites internal;
  catalog_session().execute(
      sql("UPDATE cleave_internal.installation SET run = {} WHERE run IS DISTINCT FROM {}",
          Text{run}, Text{run}));
}

// The administrator may be taking over just now, and the maintenance waits for nobody.
void note_acceptance(NodeId worker) {
  if (!extension_installed() || versions_differ()) return;
  set_locally("lock_timeout", "1");
  if (inherited_worker(worker)) list_as_own(worker);
  record_run(own_run());
}

struct Report {
  Lsn mark;
  Deadline next;
};

std::map<NodeId, Report> reports;

}  // namespace

pq::Connection connect_unclaimed(const ClusterNode& worker) {
  const Unclaimed unclaimed;
  return connect_to(worker, "cleave admission");
}

void make_follow(const ClusterNode& worker, Session& unclaimed) {
  const std::string cluster = own_identity().value().cluster;
  unclaimed.execute(sql("SELECT cleave_internal.follow_coordinator({}, {})",
                        Text{claim_on(cluster, worker.id).text()}, flushed_mark()));
  unclaimed.execute(sql("SELECT cleave_internal.dismiss_other_coordinators({})", Text{cluster}));
  if (inherited_worker(worker.id)) list_as_own(worker.id);
}

void require_tenure(const char* action) {
  if (const std::optional<ListedNode> worker = inherited_worker()) {
    throw Error(sqlstate::kWrongState, "cannot execute {} on a copy of the coordinator", action)
        .with_detail("This server has not taken over {}.", worker->node.title())
        .with_hint("{}", kHowToTakeOver);
  }
}

// A worker whose extension waits for its update lacks the function, and a failure would keep the
// probe from its other work.
void report_tenure(Probe& probe) {
  const NodeId node = probe.node().id;
  if (Clock::now() < reports[node].next) return;
  const Lsn mark = flushed_mark();
  if (mark == reports[node].mark) return;
  reports[node].next = after(kBetweenReports);
  const auto heard = [node, mark](const Rows& /*none*/) {
    try {
      in_transaction([&] { note_acceptance(node); });
      reports[node].mark = mark;
    } catch (const Error& error) {
      if (error.state() != sqlstate::kLockNotAvailable) throw;
    }
  };
  probe.ask(sql("SELECT WHERE to_regproc('cleave_internal.hear_coordinator') IS NOT NULL"),
            [&probe, mark, heard](const Rows& has_function) {
              if (has_function.empty()) return;
              probe.ask(sql("SET LOCAL synchronous_commit = local;"
                            " SELECT cleave_internal.hear_coordinator({})",
                            mark),
                        heard);
            });
}

void forget_reports_to(NodeId worker) { reports.erase(worker); }

void disown_tenure_of_original() {
  if (inherited_worker()) record_run("");
}

}  // namespace cleave::extension
