#include "extension/reshard/rows/block_scan.h"

#include "extension/catalog/lookup.h"

extern "C" {
#include "access/heapam.h"
#include "access/sysattr.h"
#include "access/xact.h"
#include "executor/tuptable.h"
}

namespace cleave::extension {
namespace {

RemoteQuery select_blocks(Relation stub, BlockRange blocks,
                          const std::vector<AttrNumber>& columns) {
  RemoteQuery query = select_from(stub, columns);
  const auto start_of = [](std::uint64_t block) {
    return Text{fmt::format("({},0)", std::min<std::uint64_t>(block, MaxBlockNumber))};
  };
  query.text = sql("{} WHERE ctid >= {} AND ctid < {}", query.text, start_of(blocks.first),
                   start_of(std::uint64_t{blocks.first} + blocks.count));
  return query;
}

}  // namespace

BlockScan::Remote::Remote(Relation stub, NodeId node, BlockRange blocks, Snapshot snapshot,
                          const std::vector<AttrNumber>& columns)
    : view(View::of_workers_own(snapshot)),
      cursor(node, select_blocks(stub, blocks, columns), RowValues(0), view),
      rows(stub, columns),
      slot(pg_call(table_slot_create, stub, nullptr)) {}

BlockScan::BlockScan(Relation relation, BlockRange blocks, Snapshot snapshot) {
  if (const std::optional<NodeId> node = node_of_stub(relation->rd_id)) {
    std::vector<AttrNumber> columns = all_columns(relation);
    std::erase(columns, SelfItemPointerAttributeNumber);
    remote_.emplace(relation, *node, blocks, snapshot, columns);
    return;
  }
  heap_ = pg_call(table_beginscan_strat, relation, snapshot, 0, nullptr, /*allow_strat=*/true,
                  /*allow_sync=*/false);
  // VACUUM may have cut empty blocks off the end.
  const BlockNumber size = reinterpret_cast<HeapScanDesc>(heap_)->rs_nblocks;
  if (blocks.first >= size || blocks.count == 0) {
    close();
  } else {
    pg_call(heap_setscanlimits, heap_, blocks.first, std::min(blocks.count, size - blocks.first));
  }
}

void BlockScan::close() {
  if (heap_ != nullptr) pg_call(table_endscan, std::exchange(heap_, nullptr));
  if (remote_) pg_call(ExecDropSingleTupleTableSlot, remote_->slot);
  remote_.reset();
}

HeapTuple BlockScan::next() {
  if (heap_ != nullptr) return heap_getnext(heap_, ForwardScanDirection);
  if (!remote_ || !remote_->rows.next(remote_->cursor, remote_->slot)) return nullptr;
  return ExecCopySlotHeapTuple(remote_->slot);
}

}  // namespace cleave::extension
