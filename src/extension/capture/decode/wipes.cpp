#include "extension/capture/decode/wipes.h"

#include <span>

extern "C" {
#include "replication/slot.h"
}

namespace cleave::extension {
namespace {

// Until the commit, a subtransaction may still be rolled back. One that was is not in the list.
bool has_committed_part(const ReorderBufferTXN* transaction, TransactionId part) {
  if (transaction->end_lsn == InvalidXLogRecPtr) return false;
  const dlist_node* head = &transaction->subtxns.head;
  for (const dlist_node* node = head->next; node != nullptr && node != head; node = node->next) {
    const char* owner = reinterpret_cast<const char*>(node) - offsetof(ReorderBufferTXN, node);
    if (reinterpret_cast<const ReorderBufferTXN*>(owner)->xid == part) return true;
  }
  return false;
}

}  // namespace

void Wipes::add(const XLogReaderState* record) {
  constexpr std::size_t kWorthPruning = 1024;
  if (wipes_.size() % kWorthPruning == 0) {
    std::erase_if(wipes_, [](const auto& entry) {
      return entry.second.position < MyReplicationSlot->data.restart_lsn;
    });
  }
  const auto* truncation = reinterpret_cast<const xl_heap_truncate*>(XLogRecGetData(record));
  const TransactionId xid = XLogRecGetXid(record);
  for (const Oid relation : std::span(truncation->relids, truncation->nrelids)) {
    wipes_.insert({relation, {record->ReadRecPtr, xid, xid}});
  }
}

bool Wipes::find(Oid shard, const ReorderBufferTXN* transaction,
                 const ReorderBufferChange* change) {
  auto [entry, end] = wipes_.equal_range(shard);
  for (; entry != end; ++entry) {
    Wipe& wipe = entry->second;
    if (wipe.position < change->lsn) continue;
    if (wipe.part_of != transaction->xid && has_committed_part(transaction, wipe.made_by)) {
      wipe.part_of = transaction->xid;
    }
    if (wipe.part_of == transaction->xid) return true;
  }
  return false;
}

}  // namespace cleave::extension
