#include "extension/query/stub/remote_heap.h"

#include "extension/catalog/lookup.h"
#include "extension/pg/tuple/index_keys.h"
#include "extension/query/stub/indexes.h"
#include "extension/query/stub/slot.h"

extern "C" {
#include "access/xact.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

using remote::get;
using remote::Operation;

constexpr std::size_t kRequestBytes = std::size_t{1} << 20U;

using Doubt = std::tuple<std::string, BlockNumber, OffsetNumber>;

// What the executor's calls for one row pass on to each other.
struct Notes {
  std::set<Doubt> doubts;
  // The indexes that ON CONFLICT has just found no conflict in.
  Oid probed_stub = InvalidOid;
  std::set<std::string> arbiters;
};

Notes& notes() { return Transaction::part<Notes>(); }

Doubt doubt(std::string_view index, const ItemPointerData& place) {
  return {std::string{index}, ItemPointerGetBlockNumberNoCheck(&place), place.ip_posid};
}

NodeId node_of(Relation stub) {
  if (const std::optional<NodeId> node = node_of_stub(stub->rd_id)) return *node;
  throw Error(sqlstate::kWrongState, "\"{}\" is not a shard on another node",
              RelationGetRelationName(stub))
      .with_hint("The access method cleave_remote is for cleave's own use.");
}

TM_Result read_outcome(ByteReader& in, CommandId command, TM_FailureData& failure) {
  const auto result = get<TM_Result>(in);
  failure.ctid = remote::get_place(in);
  failure.traversed = get<bool>(in);
  failure.xmax =
      result == TM_SelfModified ? pg_call(GetCurrentTransactionId) : InvalidTransactionId;
  // The executor asks only whether it was this very command that changed the row.
  failure.cmax = get<bool>(in) ? command : InvalidCommandId;
  return result;
}

}  // namespace

RemoteHeap::RemoteHeap(Relation stub)
    : stub_(stub),
      node_(node_of(stub)),
      in_arena_(arena_),
      codec_(stub->rd_att),
      values_(stub->rd_att->natts) {
  redirect_indexes(stub);
}

NodeRequest RemoteHeap::begin(Operation operation) const {
  NodeRequest request(node_, operation);
  request.add(std::string_view{pg_call(get_namespace_name, stub_->rd_rel->relnamespace)},
              std::string_view{RelationGetRelationName(stub_)});
  return request;
}

void RemoteHeap::write_row(TupleTableSlot* row, std::string& out) {
  pg_call(slot_getallattrs, row);
  values_.copy_from(row->tts_values, row->tts_isnull);
  row_arena_.reset();
  const AllocateIn in_row(row_arena_);
  codec_.write(values_, out);
}

void RemoteHeap::insert(std::span<TupleTableSlot*> rows, CommandId command) {
  while (!rows.empty()) {
    NodeRequest request = begin(Operation::insert);
    request.header.writes_as = command;
    std::size_t count = 0;
    while (count < rows.size() && request.body.size() < kRequestBytes)
      write_row(rows[count++], request.body);
    const Reply reply = request.send(Access::write);
    ByteReader in(reply.bytes());
    for (TupleTableSlot* row : rows.first(count)) read_placement(in, row);
    rows = rows.subspan(count);
  }
}

bool RemoteHeap::insert_unless_conflict(TupleTableSlot* row, CommandId command) {
  std::set<std::string> arbiters = std::exchange(notes().arbiters, {});
  if (notes().probed_stub != stub_->rd_id) arbiters.clear();
  NodeRequest request = begin(Operation::insert_unless_conflict);
  request.header.writes_as = command;
  request.add(static_cast<std::uint16_t>(arbiters.size()));
  for (const std::string& name : arbiters) request.add(name);
  write_row(row, request.body);
  const Reply reply = request.send(Access::write);
  ByteReader in(reply.bytes());
  const bool inserted = get<bool>(in);
  read_placement(in, row);
  return inserted;
}

TM_Result RemoteHeap::update(const Change& change, TupleTableSlot* row, TM_FailureData& failure,
                             LockTupleMode& mode) {
  NodeRequest request = begin(Operation::update);
  request.header.writes_as = change.command;
  if (change.crosscheck != nullptr) View(change.crosscheck).use_once(request.header);
  request.add(change.place, change.crosscheck != nullptr, change.wait);
  write_row(row, request.body);
  const Reply reply = request.send(Access::write);
  ByteReader in(reply.bytes());
  const TM_Result result = read_outcome(in, change.command, failure);
  mode = get<LockTupleMode>(in);
  if (result == TM_Ok) read_placement(in, row);
  return result;
}

TM_Result RemoteHeap::erase(const Change& change, bool moves, TM_FailureData& failure) {
  NodeRequest request = begin(Operation::erase);
  request.header.writes_as = change.command;
  if (change.crosscheck != nullptr) View(change.crosscheck).use_once(request.header);
  const Reply reply = request.add(change.place, change.crosscheck != nullptr, change.wait, moves)
                          .send(Access::write);
  ByteReader in(reply.bytes());
  return read_outcome(in, change.command, failure);
}

TM_Result RemoteHeap::lock(ItemPointerData place, CommandId command, LockTupleMode mode,
                           LockWaitPolicy policy, std::uint8_t flags, TupleTableSlot* row,
                           TM_FailureData& failure) {
  NodeRequest request = begin(Operation::lock);
  request.header.writes_as = command;
  const Reply reply = request.add(place, mode, policy, flags).send(Access::lock);
  ByteReader in(reply.bytes());
  const TM_Result result = read_outcome(in, command, failure);
  read_row(in, row);
  return result;
}

std::optional<ItemPointerData> RemoteHeap::read(ItemPointerData place, remote::Version version,
                                                Snapshot snapshot, TupleTableSlot* row) {
  NodeRequest request = begin(Operation::read);
  if (IsMVCCSnapshot(snapshot)) View(snapshot).use_once(request.header);
  const Reply reply = request.add(place, version).send(Access::read);
  ByteReader in(reply.bytes());
  return read_row(in, row);
}

std::optional<ItemPointerData> RemoteHeap::probe(Relation index, const RowValues& key) {
  const std::string_view name = RelationGetRelationName(index);
  NodeRequest request = begin(Operation::probe);
  RowCodec(key_types(index)).write(key, request.add(name).body);
  const Reply reply = request.send(Access::lock);
  ByteReader in(reply.bytes());
  const std::optional<ItemPointerData> place = read_row(in, nullptr);
  if (place || std::exchange(notes().probed_stub, stub_->rd_id) != stub_->rd_id)
    notes().arbiters.clear();
  if (!place) notes().arbiters.emplace(name);
  return place;
}

void RemoteHeap::recheck(Relation index, ItemPointerData place) {
  begin(Operation::recheck)
      .add(std::string_view{RelationGetRelationName(index)}, place)
      .send(Access::write)
      .wait();
}

bool RemoteHeap::take_doubt(Relation index, ItemPointerData place) {
  return !notes().doubts.empty() &&
         notes().doubts.erase(doubt(RelationGetRelationName(index), place)) != 0;
}

std::optional<ItemPointerData> RemoteHeap::read_row(ByteReader& in, TupleTableSlot* row) {
  if (!get<bool>(in)) return std::nullopt;
  const auto stamp = remote::RowStamp::read(in);
  if (row != nullptr) {
    codec_.read(change::Tuple::read(in), values_);
    store_row(row, values_, stub_->rd_id, stamp);
    pg_call(ExecMaterializeSlot, row);
  }
  return stamp.place;
}

void RemoteHeap::read_placement(ByteReader& in, TupleTableSlot* row) const {
  const ItemPointerData place = remote::get_place(in);
  mark_as_written(row, stub_->rd_id, place, get<TransactionId>(in));
  for (auto left = get<std::uint16_t>(in); left > 0; --left) {
    notes().doubts.insert(doubt(in.text(), row->tts_tid));
  }
}

}  // namespace cleave::extension
