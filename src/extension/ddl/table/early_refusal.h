#pragma once

#include "extension/pg/guard.h"

extern "C" {
#include "nodes/parsenodes.h"
}

namespace cleave::extension {

// Refuses a statement that a job rules out, before it queues for a lock and stalls the
// application behind it. A job may yet start while the statement waits, so the last word is with
// the checks made under the lock: the object hook's, and refuse_alter_table() called again.
void refuse_early(const Node* statement);

void refuse_alter_table(const AlterTableStmt* command, Oid relation);

// While it lives, the table may be altered during its job, if the command does nothing else than
// what outlasts the cutover.
class CarriedOver {
 public:
  CarriedOver(const AlterTableStmt* command, Oid relation);
  CarriedOver(const CarriedOver&) = delete;
  CarriedOver& operator=(const CarriedOver&) = delete;
  ~CarriedOver();

  static bool covers(Oid relation);

 private:
  Oid outer_;
};

}  // namespace cleave::extension
