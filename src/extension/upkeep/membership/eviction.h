#pragma once

// A database can be dropped, renamed or copied only while no process is in it. cleave's own make
// way, and take up their work again afterwards.

#include "core/base/ids.h"

namespace cleave::extension {

// Whether such a statement has locked the database. Needs a transaction.
bool is_wanted(DatabaseId database);

// Ends cleave's processes in a database that the caller has locked. Unless `forced`, it does so
// only if no other session stays there, and returns whether it did.
bool evict_own_processes(DatabaseId database, bool forced);

}  // namespace cleave::extension
