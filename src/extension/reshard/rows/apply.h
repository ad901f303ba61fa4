#pragma once

#include <string_view>

#include "core/change/net_change.h"
#include "extension/pg/tuple/values.h"
#include "extension/reshard/record/plan.h"

namespace cleave::extension {

// Applies a merged batch, in NetChangeWriter's encoding, to the plan's targets on this node.
// A batch of images names them by OID, and a portable one by portable_id().
void apply_batch(const Plan& plan, std::string_view batch, Encoding encoding);

inline RelationId portable_id(const Target& target) {
  return RelationId{static_cast<RelationId::Value>(target.id.value())};
}

// The whole row that has this key, both portable.
std::string read_target_row(const Plan& plan, const change::Place& key);

}  // namespace cleave::extension
