#pragma once

// CREATE EXTENSION gives a worker an extension as its authors made it. A site may since have
// changed its functions or text search objects, or the rows that its functions read.

#include "extension/cluster/mirror/object.h"

namespace cleave::extension {

// Gives the node the site's version of those members that differ there.
void align_members(NodeId node, Oid extension);
// The same for the rows of the tables that cleave_internal.tables_read_by() lists.
void align_rows(NodeId node, Oid extension);

}  // namespace cleave::extension
