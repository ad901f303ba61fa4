#pragma once

// Carries the statements on whole databases to their workers.

#include "extension/cluster/node/directory.h"
#include "extension/pg/statement.h"
#include "extension/upkeep/membership/worker_database.h"

namespace cleave::extension {

std::string template_of(const CreatedbStmt* command);

// Under the name that it has there, which follows a rename only when that commits.
WorkerDatabase database_on(const ListedNode& worker);

void run_create_database(Statement& statement);
// The server has checked that statement and listed the new database, and has yet to copy a file.
void on_database_created(DatabaseId database);
void run_drop_database(Statement& statement);
void run_rename_database(Statement& statement);
// pg_restore --clean may drop the extension while it has workers, once they hold no table of its.
void on_extension_dropped();

}  // namespace cleave::extension
