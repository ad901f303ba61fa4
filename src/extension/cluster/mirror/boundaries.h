#pragma once

// What copying an object must not give its owner on a worker.

#include "extension/cluster/mirror/object.h"

namespace cleave::extension {

// For an object whose name the node uses already. Throws unless the original's owner could have
// changed the node's itself.
void require_adoptable(NodeId node, Object object);

// Those that the object's owner may use here, or that the definitions of the object and its parts
// name. With `of_caller`, also those in that text which the session's role may use. An array.
std::string schemas_to_lend(Object object, const std::string& of_caller = {});

}  // namespace cleave::extension
