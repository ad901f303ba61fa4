#pragma once

#include "extension/pg/guard.h"

struct EState;

namespace cleave::extension {

// Whether the query is a client's own statement, and its transaction commits as soon as it ends.
bool ends_its_transaction(const EState* query);

}  // namespace cleave::extension
