#pragma once

// Two statements leave a database with work that no background process knows of: ALTER EXTENSION
// cleave UPDATE, for which they have all waited, and CREATE DATABASE from a template that has the
// extension. Once either commits, the launcher searches the database as it does at a start.

#include "extension/pg/steps.h"

namespace cleave::extension {

// An update passes the later steps by, as cleave's own work.
void note_database_to_search(Statement& statement);
void start_searches();
void refuse_prepare_with_update();

}  // namespace cleave::extension
