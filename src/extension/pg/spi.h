#pragma once

#include "core/base/session.h"
#include "extension/pg/guard.h"

namespace cleave::extension {

// Runs one statement at a time in the current transaction, as the superuser and with only system
// names visible. Each sees all that is committed, whatever the transaction's isolation level.
// For cleave's catalog and the system's: never read a user's table or run a user's function here.
Session& catalog_session();

// The result of the last SPI call, as text.
Rows spi_rows();

// Runs one DDL statement as the current role, without event triggers or cleave's own hooks.
// `adjust` may edit the parse tree first.
void run_ddl(const Sql& statement, const std::function<void(Node*)>& adjust = {});

}  // namespace cleave::extension
