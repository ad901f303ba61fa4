#include "extension/reshard/rows/changed_row.h"

#include "extension/pg/names.h"

namespace cleave::extension {

ChangedRow::ChangedRow(const PlannedTable& table, TupleDesc columns, Oid relation)
    : before(columns->natts),
      after(columns->natts),
      relation_(relation),
      has_key_(!table.key_columns.empty()),
      in_key_(columns->natts, !has_key_) {
  for (const std::string& name : table.key_columns) in_key_[column_named(name, columns)] = true;
}

void ChangedRow::read(const ReorderBufferChange& change, TupleDesc columns) {
  DecodedRow* old_row = change.data.tp.oldtuple;
  DecodedRow* new_row = change.data.tp.newtuple;
  if (old_row == nullptr && change.action != REORDER_BUFFER_CHANGE_INSERT &&
      (new_row == nullptr || !has_key_)) {
    throw Error(sqlstate::kStartOver, "the replica identity of \"{}\" was changed during the job",
                relation_name(relation_));
  }
  pg_call([&] {
    if (old_row != nullptr) before.deform(tuple_in(old_row), columns);
    if (new_row != nullptr) after.deform(tuple_in(new_row), columns);
  });
  // The WAL quotes the old key whenever a part of it is stored out of line.
  if (old_row != nullptr && new_row != nullptr) restore_unchanged(Part::key, columns);
}

bool ChangedRow::is_unchanged(int column, TupleDesc columns) const {
  const std::optional<Datum> value = after.get(column);
  return value && TupleDescAttr(columns, column)->attlen == -1 && VARATT_IS_EXTERNAL_ONDISK(*value);
}

void ChangedRow::restore_unchanged(Part part, TupleDesc columns) {
  for (int column = 0; column < columns->natts; ++column) {
    if ((part == Part::all || in_key_[column]) && before.get(column) &&
        is_unchanged(column, columns)) {
      after.set(column, before.get(column));
    }
  }
}

}  // namespace cleave::extension
