#pragma once

#include <cstdint>

namespace cleave::extension {

// What else the current transaction holds besides the running statement.
enum class Block : std::uint8_t {
  none,
  // Other statements of the same query string, DO block or procedure, which have not written yet.
  implicit,
  // Work that a rollback is expected to undo.
  open,
};

// Call while the library is preloaded.
void watch_transaction_blocks();

Block current_block();

}  // namespace cleave::extension
