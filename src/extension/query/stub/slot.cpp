#include "extension/query/stub/slot.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/sysattr.h"
#include "access/xact.h"
}

namespace cleave::extension {
namespace {

struct StubSlot {
  VirtualTupleTableSlot base;
  TransactionId creator;
  bool is_own;
};

StubSlot& extended(TupleTableSlot* slot) { return *reinterpret_cast<StubSlot*>(slot); }

Datum system_column(TupleTableSlot* slot, int column, bool* is_null) {
  if (column != MinTransactionIdAttributeNumber) {
    ereport(
        ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
        errmsg("a shard on another node shows only the system columns ctid, tableoid and xmin"));
  }
  *is_null = false;
  // The server compares it with the ids of its own transaction.
  const StubSlot& row = extended(slot);
  return TransactionIdGetDatum(row.is_own ? GetCurrentTransactionId() : row.creator);
}

void copy_slot(TupleTableSlot* to, TupleTableSlot* from) {
  TTSOpsVirtual.copyslot(to, from);
  const bool is_stored = from->tts_ops == to->tts_ops;
  if (is_stored) to->tts_tid = from->tts_tid;
  extended(to).creator = is_stored ? extended(from).creator : InvalidTransactionId;
  extended(to).is_own = !is_stored || extended(from).is_own;
}

}  // namespace

const TupleTableSlotOps* stub_slot_operations() {
  static const TupleTableSlotOps operations = [] {
    TupleTableSlotOps own = TTSOpsVirtual;
    own.base_slot_size = sizeof(StubSlot);
    own.getsysattr = system_column;
    own.copyslot = copy_slot;
    tell_own_rows_by(own, [](TupleTableSlot* slot) { return extended(slot).is_own; });
    return own;
  }();
  return &operations;
}

void store_row(TupleTableSlot* slot, const RowValues& values, Oid stub,
               const remote::RowStamp& stamp) {
  if (slot->tts_ops != stub_slot_operations() && !TTS_IS_VIRTUAL(slot)) {
    throw Error(sqlstate::kNotSupported, "this command cannot read a shard on another node");
  }
  ExecClearTuple(slot);
  values.copy_to(slot->tts_values, slot->tts_isnull);
  ExecStoreVirtualTuple(slot);
  slot->tts_tid = stamp.place;
  slot->tts_tableOid = stub;
  if (TTS_IS_VIRTUAL(slot)) return;
  extended(slot).creator = stamp.creator;
  extended(slot).is_own = stamp.is_own;
}

void mark_as_written(TupleTableSlot* slot, Oid stub, ItemPointerData place, TransactionId creator) {
  slot->tts_tid = place;
  slot->tts_tableOid = stub;
  if (slot->tts_ops != stub_slot_operations()) return;
  // Only RETURNING asks for the xmin of a new row, and must get what a later query will.
  extended(slot).creator = creator;
  extended(slot).is_own = false;
}

}  // namespace cleave::extension
