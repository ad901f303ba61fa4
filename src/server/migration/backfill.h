#pragma once

#include "server/bridge/guard.h"

extern "C" {
#include "nodes/primnodes.h"
}

namespace cleave::server {

// The value of an expression over no row, in a form that any server reads alike.
std::optional<std::string> evaluate_once(Expr* expression);

// Gives every row that the table has on workers its own value of each column's expression. As in
// a rewrite, no trigger fires and no change stream shows it.
void backfill(Oid table, const std::map<std::string, Expr*>& columns);

}  // namespace cleave::server
