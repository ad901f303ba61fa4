#pragma once

// Makes statements on workers' servers part of the current transaction, whichever database that is
// in. They run just before the commit, and are prepared there. Errands record the outcome.

#include "extension/upkeep/membership/worker_database.h"

namespace cleave::extension {

struct SideStatement {
  WorkerDatabase worker;
  // From server_id_query(). A server has one transaction, by however many addresses it is known.
  std::string server;
  Sql statement;
  // A database that the statement renames, so that its session must be in another.
  std::optional<std::string> renames{};
};

// A rollback to an earlier savepoint takes it back.
void run_at_commit(SideStatement statement);
bool has_statements_for(const std::string& server);

// The steps of a transaction's end, and of a subtransaction's.
void prepare_on_servers();
void complete_on_servers();
void roll_back_on_servers();
void refuse_prepare_with_servers();
void drop_statements_for_servers();

}  // namespace cleave::extension
