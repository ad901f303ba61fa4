#pragma once

#include "extension/pg/guard.h"

namespace cleave::extension {

// The relation is InvalidOid when all have changed. A listener must not throw.
using RelationListener = void (*)(Datum unused, Oid relation);

// Calls the listener at each invalidation of a relation, until the process ends.
//
// The server has room for ten such callbacks, its own among them, and ends a process that asks for
// more. So all listeners of a library share one.
void listen_to_relation_changes(RelationListener listener);

}  // namespace cleave::extension
