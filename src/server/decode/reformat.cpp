#include "server/decode/reformat.h"

extern "C" {
#include "access/htup_details.h"
}

namespace cleave::server {
namespace {

// The search starts at `guess`, because two relations nearly always share their order.
int position_of(const char* name, TupleDesc columns, int guess) {
  for (int step = 0; step < columns->natts; ++step) {
    const int at = (guess + step) % columns->natts;
    const FormData_pg_attribute* column = TupleDescAttr(columns, at);
    if (!column->attisdropped && strcmp(NameStr(column->attname), name) == 0) return at;
  }
  throw Error(sqlstate::kUndefinedColumn, "a decoded row has no column \"{}\"", name);
}

// A dropped column's values stay in old rows, and a reader must know how to step over them.
bool dropped_alike(const FormData_pg_attribute* one, const FormData_pg_attribute* other) {
  return one->attisdropped && other->attisdropped && one->attlen == other->attlen &&
         one->attalign == other->attalign;
}

// A row from before ADD COLUMN ... DEFAULT lacks that value, which only its own relation knows.
bool is_whole(const ReorderBufferTupleBuf* row, TupleDesc columns) {
  return row == nullptr || HeapTupleHeaderGetNatts(row->tuple.t_data) == columns->natts;
}

}  // namespace

ColumnOrder::ColumnOrder(TupleDesc from, TupleDesc to)
    : sources_(to->natts), same_layout_(from->natts == to->natts) {
  int guess = 0;
  for (int at = 0; at < to->natts; ++at) {
    const FormData_pg_attribute* column = TupleDescAttr(to, at);
    if (column->attisdropped) {
      same_layout_ = same_layout_ && dropped_alike(column, TupleDescAttr(from, at));
      continue;
    }
    const int source = position_of(NameStr(column->attname), from, guess);
    sources_[at] = source;
    same_layout_ = same_layout_ && source == at;
    guess = source + 1;
  }
}

ReorderBufferChange* Reformatter::reformat(ReorderBufferChange* change, TupleDesc from,
                                           TupleDesc to, const ColumnOrder& order) {
  const auto& rows = change->data.tp;
  if (order.same_layout() && is_whole(rows.oldtuple, from) && is_whole(rows.newtuple, from)) {
    return change;
  }
  change_ = *change;
  change_.data.tp.oldtuple = rewrite(rows.oldtuple, from, to, order, old_);
  change_.data.tp.newtuple = rewrite(rows.newtuple, from, to, order, new_);
  return &change_;
}

// None of the server's functions here can raise an error.
ReorderBufferTupleBuf* Reformatter::rewrite(ReorderBufferTupleBuf* row, TupleDesc from,
                                            TupleDesc to, const ColumnOrder& order, Image& image) {
  if (row == nullptr) return nullptr;
  heap_deform_tuple(&row->tuple, from, read_.datums.data(), read_.nulls.data());
  for (int at = 0; at < to->natts; ++at) {
    const std::optional<int> source = order.source_of(at);
    written_.datums[at] = source ? read_.datums[*source] : 0;
    written_.nulls[at] = !source || read_.nulls[*source];
  }

  const Size header_size = MAXALIGN(SizeofHeapTupleHeader + BITMAPLEN(to->natts));
  const Size data_size = heap_compute_data_size(to, written_.datums.data(), written_.nulls.data());
  // Readers tell padding from a value by its being zero.
  image.storage.assign((header_size + data_size) / sizeof(Datum) + 1, 0);
  auto* header = reinterpret_cast<HeapTupleHeader>(image.storage.data());
  HeapTupleHeaderSetNatts(header, to->natts);
  header->t_hoff = header_size;
  heap_fill_tuple(to, written_.datums.data(), written_.nulls.data(),
                  reinterpret_cast<char*>(header) + header_size, data_size, &header->t_infomask,
                  header->t_bits);

  image.row.tuple = row->tuple;
  image.row.tuple.t_len = header_size + data_size;
  image.row.tuple.t_data = header;
  return &image.row;
}

}  // namespace cleave::server
