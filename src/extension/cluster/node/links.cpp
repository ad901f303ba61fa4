#include "extension/cluster/node/links.h"

#include "extension/pg/interrupts.h"
#include "extension/pg/process/background.h"

extern "C" {
#include "access/parallel.h"
#include "access/xlog.h"
}

namespace cleave::extension {
namespace {

// How long the end of the last transaction may stay unanswered before its link is replaced.
constexpr std::chrono::seconds kPatience{1};

struct Kept {
  std::optional<Link> link;
  // Outlasts a wait that is interrupted, or a short statement_timeout would never get past it.
  Deadline gives_up = kNever;

  bool is_usable_for(const ClusterNode& node) {
    if (!link || link->node().host != node.host || link->node().port != node.port ||
        !link->is_alive()) {
      return false;
    }
    if (link->is_busy()) gives_up = std::min(gives_up, after(kPatience));
    const bool settled = link->settle_quietly(gives_up, latch_waiter());
    gives_up = kNever;
    return settled;
  }
};

// Replies point at links, so a link keeps its place for the life of the process.
std::map<NodeId, Kept>& links() {
  static std::map<NodeId, Kept> all;
  return all;
}

// What a standby has opened can only read, and was admitted for that reason alone.
void close_links_if_promoted() {
  static bool is_standby = false;
  const bool was_standby = std::exchange(is_standby, pg_call(RecoveryInProgress));
  if (!was_standby || is_standby) return;
  for (auto& [node, kept] : links()) {
    if (kept.link) kept.link->close();
  }
}

}  // namespace

Deadline completion_deadline() {
  return after(std::min(kCleanUpTimeout, commit_timeout().value_or(kCleanUpTimeout)));
}

Link& fresh_link(NodeId id) {
  if (IsParallelWorker()) {
    throw Error(sqlstate::kNotSupported, "a parallel worker cannot use shards on other nodes")
        .with_hint("Mark the function that reads them PARALLEL RESTRICTED.");
  }
  close_links_if_promoted();
  const ClusterNode node = find_node(id);
  Kept& kept = links()[id];
  std::optional<Link>& link = kept.link;
  if (!kept.is_usable_for(node)) {
    if (link) link->close();
    Link replacement(node);
    link = std::move(replacement);
  }
  return *link;
}

}  // namespace cleave::extension
