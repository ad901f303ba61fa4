#pragma once

#include "server/bridge/guard.h"

extern "C" {
#include "nodes/parsenodes.h"
}

namespace cleave::server {

// Refuses a statement that a job rules out, before it queues for a lock and stalls the
// application behind it. A job may yet start while the statement waits, so the last word is with
// the checks made under the lock: the object hook's, and refuse_alter_table() called again.
void refuse_early(const Node* statement);

void refuse_alter_table(const AlterTableStmt* command, Oid relation);

}  // namespace cleave::server
