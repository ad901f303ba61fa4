#pragma once

// Roles belong to the server, so their changes go to the workers of all its databases.

#include "server/bridge/statement.h"

namespace cleave::server {

void run_rename_role(Statement& statement);
// For any other statement that can change a role or a membership.
void run_role_statement(Statement& statement);

}  // namespace cleave::server
