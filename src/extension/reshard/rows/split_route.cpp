#include "extension/reshard/rows/split_route.h"

#include "extension/pg/names.h"

extern "C" {
#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
}

namespace cleave::extension {
namespace {

TupleDesc copy_into(const Arena& arena, TupleDesc columns) {
  const AllocateIn in_arena(arena);
  return pg_call(CreateTupleDescCopyConstr, columns);
}

TupleDesc shown_columns(const Arena& arena, TupleDesc source, const PlannedTable& table,
                        Encoding encoding) {
  const auto target = OpenRelation::unlocked(table.targets.front().relation);
  require_same_columns(source, target->rd_att);
  TupleDesc shown = copy_into(arena, target->rd_att);
  if (encoding == Encoding::typed) return shown;
  for (int at = 0; at < shown->natts; ++at) {
    const FormData_pg_attribute* column = TupleDescAttr(target->rd_att, at);
    pg_call(TupleDescInitEntry, shown, column->attnum, NameStr(column->attname), BYTEAOID, -1, 0);
    TupleDescAttr(shown, at)->attisdropped = column->attisdropped;
    column_changed(shown, at);
  }
  return shown;
}

}  // namespace

bool is_unchanged(std::optional<Datum> value, const FormData_pg_attribute* column) {
  return value && column->attlen == -1 && VARATT_IS_EXTERNAL_ONDISK(*value);
}

void require_old_row(const ReorderBufferChange& change, bool has_key, Oid source) {
  if (change.data.tp.oldtuple != nullptr || change.action == REORDER_BUFFER_CHANGE_INSERT ||
      (change.data.tp.newtuple != nullptr && has_key)) {
    return;
  }
  throw Error(sqlstate::kStartOver, "the replica identity of \"{}\" was changed during the job",
              relation_name(source));
}

SplitRoute::SplitRoute(std::shared_ptr<const Plan> plan, const PlannedTable& table, Oid source_id,
                       TupleDesc source, Encoding encoding)
    : plan_(std::move(plan)),
      table_(&table),
      encoding_(encoding),
      source_(copy_into(arena_, source)),
      shown_(shown_columns(arena_, source, table, encoding)),
      order_(source_, shown_),
      router_(table, source_id, source_),
      in_key_(source_->natts, table.key_columns.empty()),
      old_(source_->natts),
      new_(source_->natts),
      written_(shown_->natts) {
  const AllocateIn in_arena(arena_);
  for (const std::string& name : table.key_columns) {
    in_key_[column_named(name, source_)] = true;
    shown_key_ = pg_call(bms_add_member, shown_key_,
                         column_named(name, shown_) + 1 - FirstLowInvalidHeapAttributeNumber);
  }
}

Relation SplitRoute::target(std::size_t position) {
  const auto [entry, is_new] = stand_ins_.try_emplace(position);
  StandIn& stand_in = entry->second;
  if (is_new) {
    stand_in.form = describe(table_->targets[position].relation);
    stand_in.form.relreplident =
        shown_key_ != nullptr ? REPLICA_IDENTITY_DEFAULT : REPLICA_IDENTITY_FULL;
    stand_in.relation.rd_id = stand_in.form.oid;
    stand_in.relation.rd_rel = &stand_in.form;
    stand_in.relation.rd_att = shown_;
    stand_in.relation.rd_idattr = shown_key_;
  }
  return &stand_in.relation;
}

void SplitRoute::route(const ReorderBufferChange& change, const Emit& emit) {
  change_arena_.reset();
  const AllocateIn for_change(change_arena_);
  DecodedRow* before = change.data.tp.oldtuple;
  DecodedRow* after = change.data.tp.newtuple;
  require_old_row(change, shown_key_ != nullptr, table_->table);
  std::size_t from = 0;
  std::size_t to = 0;
  pg_call([&] {
    if (before != nullptr) old_.deform(tuple_in(before), source_);
    if (after != nullptr) new_.deform(tuple_in(after), source_);
    if (before != nullptr && after != nullptr) restore_unchanged(Part::key);
    from = position_of(before != nullptr ? old_ : new_);
    to = before != nullptr && after != nullptr ? position_of(new_) : from;
  });
  if (from == to) return send(change, change.action, to, before != nullptr, emit);

  // The driver takes unchanged values from the row that it deletes. A subscriber cannot.
  if (encoding_ == Encoding::typed) restore_unchanged(Part::all);
  for (int column = 0; encoding_ == Encoding::typed && column < source_->natts; ++column) {
    if (!is_unchanged(new_.get(column), TupleDescAttr(source_, column))) continue;
    throw Error(sqlstate::kNotSupported, "cannot send a row that an update moved to another shard")
        .with_detail("The WAL lacks its unchanged value of column \"{}\".",
                     NameStr(TupleDescAttr(source_, column)->attname))
        .with_hint("Give \"{}\" REPLICA IDENTITY FULL before the job.",
                   relation_name(table_->table));
  }
  send(change, REORDER_BUFFER_CHANGE_DELETE, from, true, emit);
  send(change, REORDER_BUFFER_CHANGE_INSERT, to, false, emit);
}

// The WAL quotes the old key whenever a part of it is stored out of line.
void SplitRoute::restore_unchanged(Part part) {
  for (int column = 0; column < source_->natts; ++column) {
    if ((part == Part::all || in_key_[column]) && old_.get(column) &&
        is_unchanged(new_.get(column), TupleDescAttr(source_, column))) {
      new_.set(column, old_.get(column));
    }
  }
}

std::size_t SplitRoute::position_of(const RowValues& row) const {
  return router_.route(router_.column() ? row.get(*router_.column()) : std::nullopt);
}

DecodedRow* SplitRoute::write(const RowValues& row, Part part) {
  for (int at = 0; at < shown_->natts; ++at) {
    const std::optional<int> column = order_.source_of(at);
    std::optional<Datum> value;
    if (column && (part == Part::all || in_key_[*column])) value = row.get(*column);
    // Any value of variable length passes for a bytea as it is.
    if (value && encoding_ == Encoding::images && TupleDescAttr(source_, *column)->attlen != -1) {
      const std::string_view image = image_of(*value, *TupleDescAttr(source_, *column));
      value =
          PointerGetDatum(cstring_to_text_with_len(image.data(), static_cast<int>(image.size())));
    }
    written_.set(at, value);
  }
  auto* buffer = static_cast<DecodedRow*>(palloc0(sizeof(DecodedRow)));
  *tuple_in(buffer) = *written_.form(shown_);
  return buffer;
}

void SplitRoute::send(const ReorderBufferChange& original, ReorderBufferChangeType action,
                      std::size_t position, bool with_old, const Emit& emit) {
  ReorderBufferChange change = original;
  change.action = action;
  pg_call([&] {
    change.data.tp.oldtuple = with_old ? write(old_, Part::key) : nullptr;
    change.data.tp.newtuple =
        action != REORDER_BUFFER_CHANGE_DELETE ? write(new_, Part::all) : nullptr;
  });
  emit(target(position), &change);
}

}  // namespace cleave::extension
