#pragma once

// Roles belong to the server, so their changes go to the workers of all its databases.

#include "extension/pg/statement.h"

namespace cleave::extension {

void run_rename_role(Statement& statement);
// For any other statement that can change a role or a membership.
void run_role_statement(Statement& statement);

// The roles that release 0.1 made on workers lack the comment by which cleave knows its own. Call
// this before the current database is listed for the first time.
void claim_roles_on_workers();

}  // namespace cleave::extension
