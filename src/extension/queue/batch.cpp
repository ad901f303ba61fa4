#include "extension/queue/batch.h"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "port/pg_crc32c.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
}

namespace cleave::extension {

std::uint32_t QueuedBatch::checksum() const {
  pg_crc32c sum = 0;
  INIT_CRC32C(sum);
  for (const QueuedColumn& column : header.columns) {
    COMP_CRC32C(sum, column.name.c_str(), column.name.size() + 1);
    COMP_CRC32C(sum, column.type.c_str(), column.type.size() + 1);
  }
  COMP_CRC32C(sum, body.data(), body.size());
  FIN_CRC32C(sum);
  return sum;
}

// An enum's label is stored as text is, and so can be read after its type is gone.
Oid stored_type_for(Oid column_type) {
  const Oid base = pg_call(getBaseType, column_type);
  return pg_call(type_is_enum, base) ? TEXTOID : base;
}

QueuedColumn describe_column(AttrNumber number, const FormData_pg_attribute& column) {
  return {number, NameStr(column.attname),
          pg_call(format_type_be_qualified, stored_type_for(column.atttypid))};
}

BatchHeader header_for(Oid table, Relation shard) {
  BatchHeader header{table, GetUserId(), namespace_search_path, {}};
  for (int at = 0; at < shard->rd_att->natts; ++at) {
    const FormData_pg_attribute* column = TupleDescAttr(shard->rd_att, at);
    if (column->attisdropped) continue;
    header.columns.push_back(
        describe_column(pg_call(get_attnum, table, NameStr(column->attname)), *column));
  }
  return header;
}

}  // namespace cleave::extension
