#pragma once

// A reference table is a plain table on the coordinator, which is the authority, and has a copy on
// every worker. All of this happens within the current transaction.

#include "extension/reshard/record/request.h"

namespace cleave::extension {

// Each returns a job that has ended. Writers of the table wait until the transaction ends.
JobId make_reference_table(const Request& request);
JobId unmake_reference_table(const Request& request);

// Completes the reference tables whose catalog rows a restore has just loaded.
void adopt_reference_tables();

// Throws that message, with the reason, unless workers could keep equal copies of the table.
void require_copyable(Oid table, const std::string& refusal);

// Call before the list of nodes changes, which it must not do under a writer. Returns the tables.
std::vector<Oid> lock_reference_tables();
void give_reference_tables(NodeId node, const std::vector<Oid>& tables);
void drop_reference_copies(NodeId node);

}  // namespace cleave::extension
