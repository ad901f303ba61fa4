#include "extension/reshard/rows/copy.h"

#include <span>

#include "extension/pg/names.h"
#include "extension/pg/tuple/reformat.h"
#include "extension/pg/tuple/values.h"
#include "extension/reshard/rows/target_finder.h"

extern "C" {
#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/tuptable.h"
}

namespace cleave::extension {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{16} << 20U;
constexpr std::size_t kRowsPerInsert = 1000;

// Collects rows per target, so that each target's pages are filled and logged whole.
class TargetBuffers {
 public:
  TargetBuffers(const PlannedTable& table, TupleDesc columns)
      : table_(&table),
        columns_(columns),
        rows_(table.targets.size()),
        bulk_(pg_call(GetBulkInsertState)) {}

  // Where to allocate the rows that are added.
  const Arena& arena() const { return arena_; }
  bool full() const { return bytes_ >= kBufferBytes; }

  void add(std::size_t target, HeapTuple row) {
    rows_[target].push_back(row);
    bytes_ += HEAPTUPLESIZE + row->t_len;
  }

  void flush() {
    for (std::size_t target = 0; target < rows_.size(); ++target) {
      if (rows_[target].empty()) continue;
      const auto relation =
          OpenRelation::briefly(table_->targets[target].relation, RowExclusiveLock);
      for (std::span rest{rows_[target]}; !rest.empty();) {
        const std::size_t count = std::min(rest.size(), kRowsPerInsert);
        insert(relation.get(), rest.first(count));
        rest = rest.subspan(count);
      }
      pg_call(ReleaseBulkInsertStatePin, bulk_);
      rows_[target].clear();
    }
    arena_.reset();
    bytes_ = 0;
  }

  void finish() {
    flush();
    pg_call(FreeBulkInsertState, bulk_);
  }

 private:
  void insert(Relation relation, std::span<HeapTuple> rows) {
    while (slots_.size() < rows.size()) {
      const AllocateIn with_slots(slot_arena_);
      slots_.push_back(pg_call(MakeSingleTupleTableSlot, columns_, &TTSOpsHeapTuple));
    }
    const AllocateIn in_arena(arena_);
    pg_call([&] {
      // A slot that owns its row does not copy it.
      for (std::size_t at = 0; at < rows.size(); ++at)
        ExecStoreHeapTuple(rows[at], slots_[at], true);
      table_multi_insert(relation, slots_.data(), static_cast<int>(rows.size()),
                         GetCurrentCommandId(true), 0, bulk_);
      for (std::size_t at = 0; at < rows.size(); ++at) ExecClearTuple(slots_[at]);
    });
  }

  const PlannedTable* table_;
  TupleDesc columns_;
  Arena arena_;
  Arena slot_arena_;
  std::vector<std::vector<HeapTuple>> rows_;
  std::vector<TupleTableSlot*> slots_;
  BulkInsertState bulk_;
  std::size_t bytes_ = 0;
};

// Makes a source's rows into rows of its targets. A value in the source's TOAST table stays a
// pointer, and is fetched when the row is inserted.
class Converter {
 public:
  Converter(TupleDesc from, TupleDesc to)
      : from_(from), to_(to), order_(from, to), read_(from->natts), written_(to->natts) {
    // Copying a row as it is would keep the values of dropped columns.
    for (int column = 0; column < to->natts; ++column) reform_ |= !order_.source_of(column);
    reform_ |= !order_.same_layout();
  }

  HeapTuple convert(HeapTuple row) {
    // A row from before ADD COLUMN ... DEFAULT lacks that value.
    if (!reform_ && HeapTupleHeaderGetNatts(row->t_data) == to_->natts) return heap_copytuple(row);
    read_.deform(row, from_);
    for (int column = 0; column < to_->natts; ++column) {
      const std::optional<int> source = order_.source_of(column);
      written_.set(column, source ? read_.get(*source) : std::nullopt);
    }
    return written_.form(to_);
  }

 private:
  TupleDesc from_;
  TupleDesc to_;
  ColumnOrder order_;
  RowValues read_;
  RowValues written_;
  bool reform_ = false;
};

// Sends each row of a source to its target.
class Copier {
 public:
  Copier(const PlannedTable& table, Oid source, TupleDesc from, TupleDesc to)
      : from_(from), finder_(table, source, from), converter_(from, to), buffers_(table, to) {}

  std::int64_t copy_all(BlockScan& scan) {
    std::int64_t copied = 0;
    for (bool more = true; more; buffers_.flush()) {
      const AllocateIn for_row(row_arena_);
      more = pg_call([&] {
        for (; !buffers_.full(); ++copied) {
          HeapTuple row = scan.next();
          if (row == nullptr) return false;
          add(row);
        }
        return true;
      });
    }
    buffers_.finish();
    return copied;
  }

 private:
  void add(HeapTuple row) {
    bool is_null = true;
    const Datum key =
        finder_.column() ? heap_getattr(row, *finder_.column() + 1, from_, &is_null) : 0;
    const std::size_t target = finder_.find(is_null ? std::nullopt : std::optional{key});
    MemoryContextSwitchTo(buffers_.arena().context());
    buffers_.add(target, converter_.convert(row));
    MemoryContextSwitchTo(row_arena_.context());
    row_arena_.reset();
  }

  TupleDesc from_;
  TargetFinder finder_;
  Converter converter_;
  TargetBuffers buffers_;
  Arena row_arena_;
};

}  // namespace

std::int64_t copy_blocks(const PlannedTable& table, Relation source, BlockRange blocks,
                         Snapshot snapshot) {
  const ActAs owner(relation_owner(table.table), table.search_path);
  TupleDesc to =
      pg_call(CreateTupleDescCopy,
              OpenRelation::briefly(table.targets.front().relation, AccessShareLock)->rd_att);
  require_same_columns(source->rd_att, to);
  Copier copier(table, source->rd_id, source->rd_att, to);
  BlockScan scan(source, blocks, snapshot);
  const std::int64_t copied = copier.copy_all(scan);
  scan.close();
  return copied;
}

}  // namespace cleave::extension
