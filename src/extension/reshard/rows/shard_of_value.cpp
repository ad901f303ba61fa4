#include "extension/catalog/lookup.h"
#include "extension/pg/function.h"
#include "extension/pg/names.h"
#include "extension/pg/tuple/values.h"
#include "extension/reshard/rows/target_finder.h"

extern "C" {
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

// Through its text, so that 42, '42' and 42::bigint all mean the same key.
Datum as_stored(Datum value, Oid type, const FormData_pg_attribute& column) {
  if (type == column.atttypid && column.atttypmod < 0) return value;
  return pg_call([&] {
    Oid write = InvalidOid;
    Oid read = InvalidOid;
    Oid read_parameter = InvalidOid;
    bool is_varlena = false;
    std::int32_t modifier = column.atttypmod;
    getTypeOutputInfo(type, &write, &is_varlena);
    getTypeInputInfo(getBaseTypeAndTypmod(column.atttypid, &modifier), &read, &read_parameter);
    return OidInputFunctionCall(read, OidOutputFunctionCall(write, value), read_parameter,
                                modifier);
  });
}

}  // namespace

CLEAVE_FUNCTION(cleave_shard_of_value) {
  const auto table = OpenRelation::briefly(call.oid(0), AccessShareLock);
  const std::optional<DistributedTable> distribution = find_distributed_table(table->rd_id);
  if (!distribution) {
    throw Error(sqlstate::kWrongState, "\"{}\" is not distributed", relation_name(table->rd_id))
        .with_hint("The view cleave.tables lists the tables that are.");
  }
  if (distribution->distribution_column.empty()) {
    throw Error(sqlstate::kWrongState, "\"{}\" has no distribution column",
                relation_name(table->rd_id))
        .with_detail("It is distributed randomly, so a row may be in any shard.")
        .with_hint("Select tableoid::regclass to see which shard holds a row.");
  }
  const FormData_pg_attribute& column =
      *TupleDescAttr(table->rd_att, column_named(distribution->distribution_column, table->rd_att));
  std::optional<Datum> value;
  if (!call.is_null(1)) {
    value = as_stored(call.datum(1), pg_call(get_fn_expr_argtype, call.info()->flinfo, 1), column);
  }
  const RowHash hash = pg_call(KeyHasher(column), value);
  for (const Shard& shard : shards_of(table->rd_id)) {
    if (shard.slice.contains(hash)) return Int64GetDatum(shard.id.value());
  }
  throw Error(sqlstate::kDataCorrupted, "\"{}\" has no shard for this value",
              relation_name(table->rd_id));
}

}  // namespace cleave::extension
