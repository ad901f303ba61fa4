#pragma once

// The worker's half of each remote::Operation. Each reads its fields and writes its answer.

#include "server/serve/context.h"

namespace cleave::server {

void serve_command(Exchange& exchange);

void serve_open(Exchange& exchange);
void serve_fetch(Exchange& exchange);
void close_cursor(remote::Handle handle);
void close_cursors(bool aborted);
// Call when a subtransaction aborts.
void drop_failed_cursors();

// Everything else: the calls of a stub's access method.
void serve_row_operation(Exchange& exchange);

}  // namespace cleave::server
