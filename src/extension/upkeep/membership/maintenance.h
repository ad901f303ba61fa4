#pragma once

// A background process for each database that has workers. It completes the commits that a crash
// has interrupted, breaks deadlocks that span nodes, and releases held change streams.

#include "core/base/ids.h"

namespace cleave::extension {

// Has the launcher keep it running in this database, for as long as there are workers. A
// transaction that adds the first one must have locked the list of nodes.
void ask_for_maintenance();

// For the launcher.
void start_maintenance(DatabaseId database);

}  // namespace cleave::extension
