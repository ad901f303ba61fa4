#pragma once

// Which node of which cluster a database is. A connection names the one that it wants in its
// options, and the server turns it away from any other, so the check costs no round trip.

#include "core/base/ids.h"
#include "extension/pg/guard.h"

namespace cleave::extension {

struct Identity {
  std::string cluster;
  NodeId node;

  // The value of the setting pq::kIdentitySetting.
  std::string text() const { return fmt::format("{}/{}", cluster, node.value()); }
};

// Call while the library is preloaded.
void define_identity_setting();

// What the catalog says. Empty for a database that is in no cluster.
std::optional<Identity> stored_identity();
// The same, but a copy of a template has its own from the moment that it exists.
std::optional<Identity> own_identity();

// In this scope the node is being added, and has no identity to ask for yet.
class Joining {
 public:
  explicit Joining(NodeId node);
  Joining(const Joining&) = delete;
  Joining& operator=(const Joining&) = delete;
  ~Joining();
};

// What to ask of a worker of the current database.
std::optional<Identity> identity_expected_of(NodeId node);

}  // namespace cleave::extension
