#pragma once

#include "extension/pg/guard.h"

namespace cleave::extension {

// An equal expression or query, whose text names each operator and cast that it uses.
//
// IS DISTINCT FROM, NULLIF and CASE x WHEN have no place for an operator's schema, a comparison of
// rows has one for all columns, and a cast none for its function. Whoever reads such text picks
// what its own search_path and catalog offer. These are replaced unless that is sure to be the
// same. Operands may then be evaluated more than once.
Node* spelled_out(Node* node);

}  // namespace cleave::extension
