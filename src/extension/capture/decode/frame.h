#pragma once

// Some plugins announce even a transaction in which they have nothing to show. cleave's own leave
// no such trace, because the plugin hears of a transaction only with its first change.

#include <unordered_set>

#include "extension/capture/decode/base_plugin.h"

namespace cleave::extension {

// The begin and commit around a transaction that is sent whole.
class Frame {
 public:
  // Call for a WAL record that cleave wrote, and for a change that is left out as cleave's.
  void note_own(TransactionId writer) {
    if (writer != last_own_) remember(writer);
  }

  void put_off(ReorderBufferTXN* transaction) { waiting_ = transaction; }
  // Call before the plugin gets a change. These two may raise a server error.
  void open(LogicalDecodingContext* context, const OutputPluginCallbacks& base) {
    if (waiting_ != nullptr) begin(context, base);
  }
  void close(LogicalDecodingContext* context, const OutputPluginCallbacks& base,
             ReorderBufferTXN* transaction, XLogRecPtr position);

 private:
  void remember(TransactionId writer);
  void begin(LogicalDecodingContext* context, const OutputPluginCallbacks& base);

  ReorderBufferTXN* waiting_ = nullptr;
  TransactionId last_own_ = InvalidTransactionId;
  std::unordered_set<TransactionId> own_;
};

}  // namespace cleave::extension
