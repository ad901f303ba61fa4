#include "extension/reshard/rows/splitter.h"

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

Splitter::Splitter(std::shared_ptr<const Plan> plan, const PlannedTable& table, Oid source_id,
                   TupleDesc source, Encoding encoding)
    : plan_(std::move(plan)),
      table_(&table),
      encoding_(encoding),
      source_(copy_into(arena_, source)),
      shown_(shown_columns(arena_, source, table, encoding)),
      order_(source_, shown_),
      finder_(table, source_id, source_),
      row_(table, source_, table.table),
      written_(shown_->natts) {
  const AllocateIn in_arena(arena_);
  for (const std::string& name : table.key_columns) {
    shown_key_ = pg_call(bms_add_member, shown_key_,
                         column_named(name, shown_) + 1 - FirstLowInvalidHeapAttributeNumber);
  }
}

Relation Splitter::target(std::size_t position) {
  const auto [entry, is_new] = shown_targets_.try_emplace(position);
  ShownTarget& shown = entry->second;
  if (is_new) {
    shown.form = describe(table_->targets[position].relation);
    shown.form.relreplident =
        shown_key_ != nullptr ? REPLICA_IDENTITY_DEFAULT : REPLICA_IDENTITY_FULL;
    shown.relation.rd_id = shown.form.oid;
    shown.relation.rd_rel = &shown.form;
    shown.relation.rd_att = shown_;
    shown.relation.rd_idattr = shown_key_;
  }
  return &shown.relation;
}

void Splitter::split(const ReorderBufferChange& change, const Emit& emit) {
  change_arena_.reset();
  const AllocateIn for_change(change_arena_);
  DecodedRow* before = change.data.tp.oldtuple;
  DecodedRow* after = change.data.tp.newtuple;
  row_.read(change, source_);
  std::size_t from = 0;
  std::size_t to = 0;
  pg_call([&] {
    from = position_of(before != nullptr ? row_.before : row_.after);
    to = before != nullptr && after != nullptr ? position_of(row_.after) : from;
  });
  if (from == to) return send(change, change.action, to, before != nullptr, emit);

  // The driver takes unchanged values from the row that it deletes. A subscriber cannot.
  if (encoding_ == Encoding::typed) row_.restore_unchanged(Part::all, source_);
  for (int column = 0; encoding_ == Encoding::typed && column < source_->natts; ++column) {
    if (!row_.is_unchanged(column, source_)) continue;
    throw Error(sqlstate::kNotSupported, "cannot send a row that an update moved to another shard")
        .with_detail("The WAL lacks its unchanged value of column \"{}\".",
                     NameStr(TupleDescAttr(source_, column)->attname))
        .with_hint("Give \"{}\" REPLICA IDENTITY FULL before the job.",
                   relation_name(table_->table));
  }
  send(change, REORDER_BUFFER_CHANGE_DELETE, from, true, emit);
  send(change, REORDER_BUFFER_CHANGE_INSERT, to, false, emit);
}

std::size_t Splitter::position_of(const RowValues& row) const {
  return finder_.find(finder_.column() ? row.get(*finder_.column()) : std::nullopt);
}

DecodedRow* Splitter::write(const RowValues& row, Part part) {
  for (int at = 0; at < shown_->natts; ++at) {
    const std::optional<int> column = order_.source_of(at);
    std::optional<Datum> value;
    if (column && (part == Part::all || row_.in_key(*column))) value = row.get(*column);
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

void Splitter::send(const ReorderBufferChange& original, ReorderBufferChangeType action,
                    std::size_t position, bool with_old, const Emit& emit) {
  ReorderBufferChange change = original;
  change.action = action;
  pg_call([&] {
    change.data.tp.oldtuple = with_old ? write(row_.before, Part::key) : nullptr;
    change.data.tp.newtuple =
        action != REORDER_BUFFER_CHANGE_DELETE ? write(row_.after, Part::all) : nullptr;
  });
  emit(target(position), &change);
}

}  // namespace cleave::extension
