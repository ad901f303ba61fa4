#pragma once

// Follows a site's changes to what workers did not get from cleave, but have from initdb or from an
// extension's script: functions, text search objects, and the rows of an extension's tables.

#include "extension/cluster/mirror/object.h"
#include "extension/pg/steps.h"

namespace cleave::extension {

// Safe in the middle of a statement. Returns whether the change is left to this file alone.
bool note_site_change(Object object);
void note_written_table(Oid table);

// The steps after a statement, a query and a subtransaction's abort.
void send_site_changes(Statement& statement);
void send_site_changes_of_query(const QueryDesc* query);
void drop_site_changes();

}  // namespace cleave::extension
