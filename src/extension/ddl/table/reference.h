#pragma once

#include "extension/pg/steps.h"

namespace cleave::extension {

// Keeps the rows of reference tables' copies in step with DDL.
void keep_reference_copies(Statement& statement);

}  // namespace cleave::extension
