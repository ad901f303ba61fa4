#pragma once

// The server reads the expressions of an ALTER TABLE again for each partition, where the table's
// name means nothing.

#include "extension/pg/statement.h"

namespace cleave::extension {

// Takes the table's name out of the command's expressions, without changing what they mean.
void unqualify_expressions(AlterTableStmt* command, Oid table, const char* text);

}  // namespace cleave::extension
