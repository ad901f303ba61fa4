#pragma once

// The COPY by which a subscriber starts. A node's slot is consistent only with that node's rows,
// so a worker yields just its own, and so does the coordinator under cleave.initial_copy = own.

#include "extension/pg/statement.h"

namespace cleave::extension {

// Call while the library is preloaded.
void define_initial_copy_setting();

// Has `run` do a COPY TO statement, narrowed to this node's rows where that is due.
void narrow_initial_copy(Statement& statement, void (*run)(Statement&));

}  // namespace cleave::extension
