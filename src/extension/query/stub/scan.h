#pragma once

// The plan node "Remote Scan": a query's scan of a stub. The worker applies what it can of the
// filter, of a join's conditions and of the order. The whole filter is applied again here, which
// is also what rechecks a row that another transaction has changed.

#include "extension/pg/guard.h"
#include "extension/pg/steps.h"

extern "C" {
#include "nodes/extensible.h"
}

namespace cleave::extension {

void register_remote_scan();
void make_paths_remote(const Paths& paths);

// A plan's custom_private is the query's text, the numbers of the columns that it returns, and
// whether its filter can fail. Its custom_exprs are the query's parameters.
const CustomScanMethods* remote_scan_methods();

}  // namespace cleave::extension
