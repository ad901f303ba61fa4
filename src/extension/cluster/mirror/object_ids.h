#pragma once

// A worker stores an oid, a regclass and their like as the coordinator's number. Its own catalog
// has other numbers for the same objects.

#include "extension/cluster/mirror/object.h"

extern "C" {
#include "nodes/primnodes.h"
}

namespace cleave::extension {

// An expression whose text has the same value on a worker. A constant that meets stored values
// becomes the coordinator's number. One that a function gets keeps its name, and a stored text
// search configuration is turned into the worker's on its way to a function.
// Queries, which are functions' bodies, are left as they are.
Node* with_ids_for_workers(Node* expression);

// The objects whose names are the text of the constant.
std::vector<Object> objects_with_ids_in(const Const* constant);

}  // namespace cleave::extension
