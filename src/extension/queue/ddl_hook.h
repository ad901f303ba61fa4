#pragma once

// A queued row must end as one that was inserted directly. So DDL closes the gates of the tables
// that it concerns and delivers their batches, in its own transaction, before it runs.

#include "extension/pg/steps.h"

namespace cleave::extension {

void deliver_before_ddl(Statement& statement);

// Whether such a statement is running. What its event triggers insert must not be queued.
bool is_inside_delivering_ddl();

}  // namespace cleave::extension
