#include "extension/cluster/node/links.h"

extern "C" {
#include "access/parallel.h"
}

namespace cleave::extension {
namespace {

// Replies point at links, so a link keeps its place for the life of the process.
std::map<NodeId, std::optional<Link>>& links() {
  static std::map<NodeId, std::optional<Link>> all;
  return all;
}

}  // namespace

Link& fresh_link(NodeId id) {
  if (IsParallelWorker()) {
    throw Error(sqlstate::kNotSupported, "a parallel worker cannot use shards on other nodes")
        .with_hint("Mark the function that reads them PARALLEL RESTRICTED.");
  }
  const ClusterNode node = find_node(id);
  std::optional<Link>& link = links()[id];
  // The end of the last transaction may be unanswered still.
  if (!link || link->node().host != node.host || link->node().port != node.port ||
      !link->is_alive() || !link->settle_quietly(after(kCleanUpTimeout))) {
    if (link) link->close();
    Link replacement(node);
    link = std::move(replacement);
  }
  return *link;
}

}  // namespace cleave::extension
