#pragma once

#include <cstdint>

namespace cleave::server {

// What else the current transaction holds besides the running statement.
enum class Block : std::uint8_t {
  none,
  // Other statements of the same query string, none of which has written anything so far.
  implicit,
  // Work that a rollback is expected to undo.
  open,
};

// Call while the library is preloaded.
void watch_transaction_blocks();

Block current_block();

}  // namespace cleave::server
