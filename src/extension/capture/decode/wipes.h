#pragma once

// Clients hear of a TRUNCATE from the coordinator, before they get the same transaction's part on a
// worker. What that part wrote before the TRUNCATE would survive at the client, so it is left out.

#include "extension/capture/decode/base_plugin.h"

extern "C" {
#include "access/heapam_xlog.h"
}

namespace cleave::extension {

// The truncations that the decoder has read, of transactions that it may have yet to send.
class Wipes {
 public:
  // Call for each WAL record that passes the origin filter.
  void notice(const LogicalDecodingContext* context) {
    if (XLogRecGetRmid(context->reader) == RM_HEAP_ID &&
        (XLogRecGetInfo(context->reader) & XLOG_HEAP_OPMASK) == XLOG_HEAP_TRUNCATE) {
      add(context->reader);
    }
  }

  bool undo(Oid shard, const ReorderBufferTXN* transaction, const ReorderBufferChange* change) {
    return !wipes_.empty() && find(shard, transaction, change);
  }

 private:
  struct Wipe {
    XLogRecPtr position;
    // May be a subtransaction.
    TransactionId made_by;
    // The transaction that it is known to be a lasting part of.
    TransactionId part_of;
  };

  void add(const XLogReaderState* record);
  bool find(Oid shard, const ReorderBufferTXN* transaction, const ReorderBufferChange* change);

  std::unordered_multimap<Oid, Wipe> wipes_;
};

}  // namespace cleave::extension
