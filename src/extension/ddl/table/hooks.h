#pragma once

// The hooks that keep DDL away from a running job, and that make a distributed table behave as
// the plain table that it was.

#include "extension/ddl/table/rights_guard.h"

namespace cleave::extension {

// Checks, adapts and completes utility statements.
void install_utility_hook();
// Sees each object that is created, altered or dropped, whichever statement led to it.
void install_object_hook();
// Whether a DDL statement is running, other than one that only rebuilds storage.
bool is_changing_definitions();
// ONLY in a query does not hide a table's shards.
void install_only_hooks();
// A new row's generated columns have their own types.
void install_generated_column_hook();

inline void install_ddl_hooks() {
  install_utility_hook();
  install_object_hook();
  install_only_hooks();
  install_generated_column_hook();
  install_rights_guard();
}

}  // namespace cleave::extension
