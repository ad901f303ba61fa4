#include "server/stub/stub.h"

#include "server/catalog/lookup.h"
#include "server/cluster/nodes.h"
#include "server/stub/held_rows.h"
#include "server/stub/scan.h"

namespace cleave::server {
namespace {

int empty_scopes = 0;
int left_out_scopes = 0;

}  // namespace

void install_stub_hooks() {
  install_row_holding();
  install_remote_scan();
}

std::optional<NodeId> node_of_stub(Oid relation) {
  const std::optional<Shard> shard = find_shard(relation);
  const std::optional<NodeId> node = shard ? shard->node : node_of_target(relation);
  if (!node || node == kCoordinator || node == this_node()) return std::nullopt;
  return node;
}

StubsLookEmpty::StubsLookEmpty() { ++empty_scopes; }
StubsLookEmpty::~StubsLookEmpty() { --empty_scopes; }
bool StubsLookEmpty::now() { return empty_scopes > 0; }

StubsAreLeftOut::StubsAreLeftOut() { ++left_out_scopes; }
StubsAreLeftOut::~StubsAreLeftOut() { --left_out_scopes; }
bool StubsAreLeftOut::now() { return left_out_scopes > 0; }

}  // namespace cleave::server
