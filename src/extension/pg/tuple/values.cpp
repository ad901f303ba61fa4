#include "extension/pg/tuple/values.h"

extern "C" {
#include "access/htup_details.h"
}

namespace cleave::extension {
namespace {

Error changed(std::string_view column) {
  return {sqlstate::kStartOver, "column \"{}\" was changed during the job", column};
}

}  // namespace

void RowValues::deform(HeapTuple row, TupleDesc columns) {
  heap_deform_tuple(row, columns, datums_.data(), nulls_.get());
}

HeapTuple RowValues::form(TupleDesc columns) {
  return heap_form_tuple(columns, datums_.data(), nulls_.get());
}

int column_named(const std::string& name, TupleDesc columns) {
  for (int at = 0; at < columns->natts; ++at) {
    const FormData_pg_attribute* column = TupleDescAttr(columns, at);
    if (!column->attisdropped && name == NameStr(column->attname)) return at;
  }
  throw changed(name);
}

void require_same_columns(TupleDesc source, TupleDesc target) {
  for (int at = 0; at < target->natts; ++at) {
    const FormData_pg_attribute* column = TupleDescAttr(target, at);
    if (column->attisdropped) continue;
    const std::string name = NameStr(column->attname);
    if (TupleDescAttr(source, column_named(name, source))->atttypid != column->atttypid) {
      throw changed(name);
    }
  }
}

std::string_view image_of(const Datum& value, const FormData_pg_attribute& column) {
  if (column.attlen == -1) {
    const varlena* whole = PG_DETOAST_DATUM_PACKED(value);
    return {VARDATA_ANY(whole), VARSIZE_ANY_EXHDR(whole)};
  }
  const auto length = static_cast<std::size_t>(column.attlen);
  if (!column.attbyval) return {DatumGetPointer(value), length};
#ifdef WORDS_BIGENDIAN
  return {reinterpret_cast<const char*>(&value) + sizeof value - length, length};
#else
  return {reinterpret_cast<const char*>(&value), length};
#endif
}

Datum value_from_image(std::string_view image, const FormData_pg_attribute& column) {
  if (column.attlen == -1) {
    auto* whole = static_cast<varlena*>(palloc(VARHDRSZ + image.size()));
    SET_VARSIZE(whole, VARHDRSZ + image.size());
    memcpy(VARDATA(whole), image.data(), image.size());
    return PointerGetDatum(whole);
  }
  if (std::ssize(image) != column.attlen) {
    elog(ERROR, "a value of column \"%s\" has the wrong length", NameStr(column.attname));
  }
  if (!column.attbyval) {
    return PointerGetDatum(memcpy(palloc(image.size()), image.data(), image.size()));
  }
  alignas(Datum) char aligned[sizeof(Datum)];
  memcpy(aligned, image.data(), image.size());
  // Not const, or clang follows the macro's unused branch, which returns the address.
  Datum value = fetch_att(aligned, true, column.attlen);
  return value;
}

}  // namespace cleave::extension
