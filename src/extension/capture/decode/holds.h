#pragma once

// When rows pass from one node to another, the new node's slots are held until the old node's have
// delivered all that came before. src/extension/capture/hold makes and releases the holds.

#include "core/base/ids.h"
#include "core/base/lsn.h"
#include "extension/capture/decode/base_plugin.h"

namespace cleave::extension {

struct Hold {
  Lsn from;
  NodeId awaited_node;
  std::string awaited_slot;

  // Tells the client or the log which slot is in the way.
  void announce(int level, std::string_view slot) const;
};

// The slot's earliest hold at this moment.
std::optional<Hold> first_hold_of(std::string_view slot);

// Keeps a decoder from sending what lies behind a hold.
class HoldGate {
 public:
  // Call before a transaction, or a part of a streamed one, is sent.
  void pass(LogicalDecodingContext* context, const ReorderBufferTXN* transaction);

 private:
  bool is_closed(const LogicalDecodingContext* context) const;
  void wait(LogicalDecodingContext* context);
  void look();

  std::optional<Hold> first_;
  std::uint64_t seen_version_ = 0;
};

}  // namespace cleave::extension
