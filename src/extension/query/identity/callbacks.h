#pragma once

// Ways to run C++ at points in a running query for which the executor has no hook. What is given
// lives as long as the query, and may throw.

#include <functional>

#include "extension/pg/guard.h"

extern "C" {
#include "nodes/execnodes.h"
}

namespace cleave::extension {

using Condition = std::function<bool(ExprContext*)>;

// These stand in for what ExecPrepareQual() and ExecPrepareCheck() make.
ExprState* as_qual(EState* query, Condition condition);
ExprState* as_check(EState* query, Condition condition);

// `before` runs whenever the node is asked for a row, and `after` with each row that it gives.
// A node can have one such pair.
using RowAction = std::function<void(TupleTableSlot*)>;
void around_each_row(PlanState* node, std::function<void()> before, RowAction after = {});

}  // namespace cleave::extension
