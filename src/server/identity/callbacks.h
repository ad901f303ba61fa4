#pragma once

// Ways to run C++ at points in a running query for which the executor has no hook. What is given
// lives as long as the query, and may throw.

#include <functional>

#include "server/bridge/guard.h"

extern "C" {
#include "nodes/execnodes.h"
}

namespace cleave::server {

using Condition = std::function<bool(ExprContext*)>;

// These stand in for what ExecPrepareQual() and ExecPrepareCheck() make.
ExprState* as_qual(EState* query, Condition condition);
ExprState* as_check(EState* query, Condition condition);

// Runs whenever the node is asked for a row. A node can have one such action.
void before_each_row(PlanState* node, std::function<void()> action);

}  // namespace cleave::server
