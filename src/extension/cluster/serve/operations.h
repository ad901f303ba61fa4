#pragma once

// The worker's half of each remote::Operation. Each reads its fields and writes its answer.

#include "extension/cluster/serve/context.h"

namespace cleave::extension {

void serve_command(Exchange& exchange);
// Whether this very text, and not a copy of it, is the command that is running.
bool is_served_command(const char* text);
bool is_serving();
// Whether the request that is running, or that ran last, named a role to run as.
bool serves_a_role();

void serve_open(Exchange& exchange);
void serve_fetch(Exchange& exchange);
void close_cursor(remote::Handle handle);
void close_cursors();
// The steps before a commit, and after a subtransaction's abort.
void end_served_requests();
void drop_failed_cursors();

// Everything else: the calls of a stub's access method.
void serve_row_operation(Exchange& exchange);

}  // namespace cleave::extension
