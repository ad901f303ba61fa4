#pragma once

#include "extension/pg/guard.h"

extern "C" {
#include "nodes/primnodes.h"
}

namespace cleave::extension {

// The value of an expression over no row, as a constant.
Node* evaluate_once(Expr* expression);

// Gives every row that the table has on workers its own value of each column's expression. As in
// a rewrite, no trigger fires and no change stream shows it. The `generated` columns follow.
void backfill(Oid table, const std::map<std::string, Expr*>& columns,
              const std::vector<std::string>& generated);

}  // namespace cleave::extension
