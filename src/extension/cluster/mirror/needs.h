#pragma once

#include "extension/cluster/mirror/object.h"

extern "C" {
#include "storage/lockdefs.h"
}

namespace cleave::extension {

// All that the object uses, directly or not, and what `also` lists and uses, in an order in which
// they can be created. Throws if workers cannot be given one of them.
std::vector<Object> needs_of(Object object, const std::vector<Object>& also = {});

// Gives the node those of the objects that it has not been given yet.
void provide(NodeId node, const std::vector<Object>& objects);

// Shared by those who ask what is needed, so that no stock object changes unnoticed meanwhile.
void lock_stock_objects(LOCKMODE mode);

}  // namespace cleave::extension
