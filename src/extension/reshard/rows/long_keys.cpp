#include "extension/reshard/rows/long_keys.h"

#include <span>

#include "extension/pg/names.h"
#include "extension/pg/system_row.h"

extern "C" {
#include "access/toast_internals.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
}

namespace cleave::extension {

LongKeys::LongKeys(Relation table) : columns_(table->rd_att) {
  const auto is_uncompressed = [](const FormData_pg_attribute& column) {
    return column.attstorage == TYPSTORAGE_EXTERNAL;
  };
  if (std::ranges::none_of(std::span(TupleDescAttr(columns_, 0), columns_->natts), is_uncompressed))
    return;
  for (const Oid index : oids_of(pg_call(RelationGetIndexList, table))) {
    const auto& form = index_row(index).as<FormData_pg_index>();
    for (int at = 0; describe(index).relam == BTREE_AM_OID && at < form.indnatts; ++at) {
      const int column = form.indkey.values[at] - 1;
      if (column >= 0 && is_uncompressed(*TupleDescAttr(columns_, column)))
        candidates_.insert(column);
    }
  }
}

void LongKeys::compress(RowValues& row) const {
  constexpr std::size_t kLongestKey = BLCKSZ / 3 - 64;
  for (const int at : candidates_) {
    const std::optional<Datum> value = row.get(at);
    if (!value || VARATT_IS_EXTENDED(*value) || VARSIZE(*value) < kLongestKey) continue;
    const Datum smaller = toast_compress_datum(*value, TupleDescAttr(columns_, at)->attcompression);
    if (smaller != 0) row.set(at, smaller);
  }
}

}  // namespace cleave::extension
