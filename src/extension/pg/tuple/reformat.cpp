#include "extension/pg/tuple/reformat.h"

#include <algorithm>

extern "C" {
#include "access/htup_details.h"
}

namespace cleave::extension {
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
bool is_whole(DecodedRow* row, TupleDesc columns) {
  return row == nullptr || HeapTupleHeaderGetNatts(tuple_in(row)->t_data) == columns->natts;
}

bits8 bit_of(int column) { return 1U << (column % BITS_PER_BYTE); }

bool is_null(HeapTuple row, int column) {
  return HeapTupleHasNulls(row) && att_isnull(column, row->t_data->t_bits);
}

// A null takes no room, so columns that are null on either side leave the data's bytes as they are.
bool keeps_its_data(DecodedRow* row, TupleDesc from, const ColumnOrder& order) {
  return order.same_sequence() && is_whole(row, from) &&
         std::ranges::all_of(order.left_out(), [&](int at) { return is_null(tuple_in(row), at); });
}

char* data_of(HeapTupleHeader header) { return reinterpret_cast<char*>(header) + header->t_hoff; }

}  // namespace

ColumnOrder::ColumnOrder(TupleDesc from, TupleDesc to)
    : sources_(to->natts),
      live_columns_(BITMAPLEN(to->natts)),
      same_layout_(from->natts == to->natts) {
  int guess = 0;
  for (int at = 0; at < to->natts; ++at) {
    const FormData_pg_attribute* column = TupleDescAttr(to, at);
    if (column->attisdropped) {
      same_layout_ = same_layout_ && dropped_alike(column, TupleDescAttr(from, at));
      continue;
    }
    const int source = position_of(NameStr(column->attname), from, guess);
    sources_[at] = source;
    live_columns_[at / BITS_PER_BYTE] |= bit_of(at);
    same_layout_ = same_layout_ && source == at;
    same_sequence_ = same_sequence_ && source >= guess;
    guess = source + 1;
  }
  for (int at = 0; at < from->natts; ++at) {
    if (std::ranges::find(sources_, std::optional(at)) == sources_.end()) left_out_.push_back(at);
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

HeapTupleHeader Reformatter::Image::start(int columns, Size data_size) {
  const Size header_size = MAXALIGN(SizeofHeapTupleHeader + BITMAPLEN(columns));
  const Size words = (header_size + data_size) / sizeof(Datum) + 1;
  if (storage.size() < words) storage.resize(words);
  auto* header = static_cast<HeapTupleHeader>(memset(storage.data(), 0, header_size));
  HeapTupleHeaderSetNatts(header, columns);
  header->t_hoff = header_size;
  tuple_in(&row)->t_len = header_size + data_size;
  tuple_in(&row)->t_data = header;
  return header;
}

DecodedRow* Reformatter::rewrite(DecodedRow* row, TupleDesc from, TupleDesc to,
                                 const ColumnOrder& order, Image& image) {
  if (row == nullptr) return nullptr;
  *tuple_in(&image.row) = *tuple_in(row);
  if (keeps_its_data(row, from, order)) {
    copy_data(tuple_in(row), to->natts, order, image);
  } else {
    copy_values(tuple_in(row), from, to, order, image);
  }
  return &image.row;
}

void Reformatter::copy_data(HeapTuple row, int columns, const ColumnOrder& order, Image& image) {
  const Size data_size = row->t_len - row->t_data->t_hoff;
  HeapTupleHeader header = image.start(columns, data_size);
  header->t_infomask =
      HEAP_HASNULL | (row->t_data->t_infomask & (HEAP_HASVARWIDTH | HEAP_HASEXTERNAL));
  bits8* present = header->t_bits;
  std::ranges::copy(order.live_columns(), present);
  for (int at = 0; HeapTupleHasNulls(row) && at < columns; ++at) {
    if (const std::optional<int> source = order.source_of(at); source && is_null(row, *source)) {
      present[at / BITS_PER_BYTE] &= ~bit_of(at);
    }
  }
  memcpy(data_of(header), data_of(row->t_data), data_size);
}

// None of the server's functions here can raise an error.
void Reformatter::copy_values(HeapTuple row, TupleDesc from, TupleDesc to, const ColumnOrder& order,
                              Image& image) {
  heap_deform_tuple(row, from, read_.datums.data(), read_.nulls.data());
  for (int at = 0; at < to->natts; ++at) {
    const std::optional<int> source = order.source_of(at);
    written_.datums[at] = source ? read_.datums[*source] : 0;
    written_.nulls[at] = !source || read_.nulls[*source];
  }

  const Size data_size = heap_compute_data_size(to, written_.datums.data(), written_.nulls.data());
  HeapTupleHeader header = image.start(to->natts, data_size);
  // Readers tell padding from a value by its being zero.
  memset(data_of(header), 0, data_size);
  heap_fill_tuple(to, written_.datums.data(), written_.nulls.data(), data_of(header), data_size,
                  &header->t_infomask, header->t_bits);
}

}  // namespace cleave::extension
