#include "extension/query/stub/table_scan.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/stub_scopes.h"
#include "extension/cluster/request/command.h"
#include "extension/cluster/serializable/conflicts.h"
#include "extension/pg/names.h"
#include "extension/pg/version.h"
#include "extension/query/stub/remote_heap.h"
#include "extension/query/stub/slot.h"

extern "C" {
#include "access/skey.h"
#include "access/sysattr.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/pg_type.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

constexpr double kSampleBlocks = 1000;

struct Scan {
  Scan(Relation stub, Snapshot snapshot)
      : node(StubsLookEmpty::now() ? std::nullopt : node_of_stub(stub->rd_id)),
        view(snapshot),
        query(select_from(stub, all_columns(stub))),
        rows(stub, all_columns(stub)) {}

  bool next(TupleTableSlot* slot) {
    if (!node) return false;
    if (!cursor) cursor.emplace(*node, query, RowValues(0), view);
    return rows.next(*cursor, slot);
  }

  std::optional<NodeId> node;
  View view;
  RemoteQuery query;
  StubRows rows;
  std::optional<RemoteCursor> cursor;
  // How many rows each one of a sample stands for.
  double weight = 1;
};

struct Descriptor {
  TableScanDescData base;
  std::optional<Scan>* scan;
};

Scan& scan_of(TableScanDesc scan) { return **reinterpret_cast<Descriptor*>(scan)->scan; }

TableScanDesc begin(Relation stub, Snapshot snapshot, int keys, ScanKey /*key*/,
                    ParallelTableScanDesc parallel, std::uint32_t flags) {
  auto* descriptor = static_cast<Descriptor*>(palloc0(sizeof(Descriptor)));
  descriptor->base.rs_rd = stub;
  descriptor->base.rs_snapshot = snapshot;
  descriptor->base.rs_flags = flags;
  descriptor->base.rs_parallel = parallel;
  pg_entry([&] {
    if (keys != 0 || (flags & (SO_TYPE_SAMPLESCAN | SO_TYPE_BITMAPSCAN)) != 0) {
      throw Error(sqlstate::kNotSupported, "a shard on another node cannot be scanned in this way");
    }
    if ((flags & SO_TYPE_SEQSCAN) != 0 && snapshot != nullptr && IsMVCCSnapshot(snapshot)) {
      track_read(stub);
    }
    descriptor->scan =
        make_owned_by<std::optional<Scan>>(CurrentMemoryContext, std::in_place, stub, snapshot);
  });
  return &descriptor->base;
}

void end(TableScanDesc scan) {
  reinterpret_cast<Descriptor*>(scan)->scan->reset();
  if ((scan->rs_flags & SO_TEMP_SNAPSHOT) != 0) UnregisterSnapshot(scan->rs_snapshot);
}

bool next_row(TableScanDesc scan, ScanDirection /*direction*/, TupleTableSlot* slot) {
  ExecClearTuple(slot);
  // A dirty snapshot reports whom to wait for. The scan sees only committed rows.
  if (scan->rs_snapshot != nullptr && scan->rs_snapshot->snapshot_type == SNAPSHOT_DIRTY) {
    scan->rs_snapshot->xmin = scan->rs_snapshot->xmax = InvalidTransactionId;
  }
  return pg_entry([&] { return scan_of(scan).next(slot); });
}

// To ANALYZE a stub has one block, which holds a sample of the worker's rows.
template <class... Block>
bool begin_sample(TableScanDesc descriptor, Block... block) {
  if (!take_sample_block(block...)) return false;
  return pg_entry([&] {
    Scan& scan = scan_of(descriptor);
    if (!scan.node) return false;
    const QualifiedName name = qualified_name(descriptor->rs_rd->rd_id);
    const auto blocks = NodeSession(*scan.node, Access::read)
                            .value<double>(sql("SELECT pg_relation_size({}) / {}",
                                               Text{to_sql(name).text()}, BLCKSZ));
    scan.weight = std::max(1.0, blocks / kSampleBlocks);
    scan.query.text = sql("{} TABLESAMPLE SYSTEM ({})", scan.query.text, 100 / scan.weight);
    return true;
  });
}

bool next_sampled_row(TableScanDesc scan, TransactionId /*oldest*/, double* live, double* /*dead*/,
                      TupleTableSlot* slot) {
  if (!next_row(scan, ForwardScanDirection, slot)) return false;
  *live += scan_of(scan).weight;
  return true;
}

void find_latest_version(TableScanDesc scan, ItemPointer place) {
  pg_entry([&] {
    *place = RemoteHeap(scan->rs_rd)
                 .read(*place, remote::Version::latest_visible, scan->rs_snapshot, nullptr)
                 .value_or(*place);
  });
}

const FormData_pg_attribute& column_of(Relation stub, AttrNumber number) {
  return number > 0 ? *TupleDescAttr(stub->rd_att, number - 1)
                    : *pg_call(SystemAttributeDefinition, number);
}

}  // namespace

void add_scan_functions(TableAmRoutine& routine) {
  routine.scan_begin = begin;
  routine.scan_end = end;
  routine.scan_rescan = [](TableScanDesc scan, ScanKey, bool, bool, bool, bool) {
    scan_of(scan).cursor.reset();
  };
  routine.scan_getnextslot = next_row;
  routine.scan_analyze_next_block = begin_sample;
  routine.scan_analyze_next_tuple = next_sampled_row;
  routine.tuple_tid_valid = [](TableScanDesc, ItemPointer place) {
    return ItemPointerIsValid(place);
  };
  routine.tuple_get_latest_tid = find_latest_version;
  routine.parallelscan_estimate = table_block_parallelscan_estimate;
  routine.parallelscan_initialize = table_block_parallelscan_initialize;
  routine.parallelscan_reinitialize = table_block_parallelscan_reinitialize;
}

RemoteQuery select_from(Relation stub, const std::vector<AttrNumber>& columns) {
  RemoteQuery query;
  query.may_run_ahead = true;
  std::vector<Identifier> names;
  for (const AttrNumber number : columns) {
    names.push_back({NameStr(column_of(stub, number).attname)});
    query.result_types.push_back(column_of(stub, number).atttypid);
  }
  query.text = sql("SELECT {} FROM ONLY {}", names, qualified_name(stub->rd_id));
  return query;
}

std::vector<AttrNumber> all_columns(Relation stub) {
  std::vector<AttrNumber> numbers{SelfItemPointerAttributeNumber};
  for (AttrNumber number = 1; number <= stub->rd_rel->relnatts; ++number) {
    const FormData_pg_attribute& column = column_of(stub, number);
    if (!column.attisdropped && column.attgenerated != kVirtualColumn) numbers.push_back(number);
  }
  return numbers;
}

StubRows::StubRows(Relation stub, std::vector<AttrNumber> columns)
    : stub_(stub->rd_id),
      columns_(std::move(columns)),
      fetched_(std::ssize(columns_)),
      row_(stub->rd_att->natts) {
  for (int column = 0; column < row_.size(); ++column) row_.set(column, std::nullopt);
}

bool StubRows::next(RemoteCursor& cursor, TupleTableSlot* slot) {
  ExecClearTuple(slot);
  arena_.reset();
  const AllocateIn in_arena(arena_);
  if (!cursor.next(fetched_)) return false;
  remote::RowStamp stamp{};
  for (int at = 0; at < fetched_.size(); ++at) {
    const std::optional<Datum> value = fetched_.get(at);
    if (columns_[at] > 0) {
      row_.set(columns_[at] - 1, value);
    } else if (columns_[at] == SelfItemPointerAttributeNumber) {
      stamp.place = *reinterpret_cast<ItemPointer>(value.value());
    } else {
      stamp.creator = DatumGetTransactionId(value.value());
    }
  }
  store_row(slot, row_, stub_, stamp);
  return true;
}

}  // namespace cleave::extension
