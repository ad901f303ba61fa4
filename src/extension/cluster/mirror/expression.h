#pragma once

// The expressions of definitions, as workers get them.

#include "extension/cluster/mirror/object.h"

namespace cleave::extension {

// Text that means the same on a worker under any search_path. Columns are those of the table,
// which is InvalidOid for a domain's check.
Sql exact_text(Node* expression, Oid table);

// What a worker must be given before it reads that text, or that of a function's body.
std::vector<Object> objects_in(Node* expression);

// Whether a check can read the session, the catalog or a table. A function in a language other
// than C can, whatever it is marked as.
bool needs_coordinator(Node* check);

// The body of a function in standard SQL, if the server's own text of it would lose an operator.
std::optional<Sql> exact_body(Node* body);

}  // namespace cleave::extension
