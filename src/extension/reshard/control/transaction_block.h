#pragma once

#include <cstdint>

#include "extension/pg/steps.h"

namespace cleave::extension {

// What else the current transaction holds besides the running statement.
enum class Block : std::uint8_t {
  none,
  // Other statements of the same query string, DO block or procedure, which have not written yet.
  implicit,
  // Work that a rollback is expected to undo.
  open,
};

void note_transaction_block(Statement& statement);

Block current_block();

}  // namespace cleave::extension
