#pragma once

// The only code that sets the server's hooks. Right answers depend on the order of the features'
// steps, so each file here lists them, with the reasons.

namespace cleave::extension {

void install_statement_hooks();
void install_query_hooks();
void install_transaction_hooks();

}  // namespace cleave::extension
