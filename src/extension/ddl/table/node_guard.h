#pragma once

// Refuses DDL that would make a coordinator and its workers disagree.

#include "extension/pg/statement.h"

namespace cleave::extension {

// What cannot be honoured across nodes. A dump's stubs become ordinary tables.
void refuse_across_nodes(Statement& statement);

// On a worker, refuses a change to a relation that the coordinator keeps there.
void refuse_behind_coordinator(Oid relation);

}  // namespace cleave::extension
