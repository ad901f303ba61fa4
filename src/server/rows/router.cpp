#include "server/rows/router.h"

#include "server/rows/values.h"

extern "C" {
#include "catalog/partition.h"
#include "common/hashfn.h"
#include "utils/typcache.h"
}

namespace cleave::server {
namespace {

std::vector<Slice> slices_of(const PlannedTable& table) {
  std::vector<Slice> slices;
  slices.reserve(table.targets.size());
  for (const Target& target : table.targets) slices.push_back(target.slice);
  return slices;
}

}  // namespace

KeyHasher::KeyHasher(const FormData_pg_attribute& column)
    : function_(&pg_call(lookup_type_cache, column.atttypid, TYPECACHE_HASH_EXTENDED_PROC_FINFO)
                     ->hash_extended_proc_finfo),
      collation_(column.attcollation) {
  if (function_->fn_oid == InvalidOid) {
    throw Error(sqlstate::kUndefinedObject, "column \"{}\" has a type with no hash function",
                NameStr(column.attname));
  }
}

RowHash KeyHasher::operator()(std::optional<Datum> value) const {
  if (!value) return RowHash{0};
  const Datum hash =
      FunctionCall2Coll(function_, collation_, *value, UInt64GetDatum(HASH_PARTITION_SEED));
  return RowHash{hash_combine64(0, DatumGetUInt64(hash))};
}

Router::Router(const PlannedTable& table, TupleDesc source) : slices_(slices_of(table)) {
  if (table.targets.size() == 1) return;
  column_ = column_named(table.distribution.value().column, source);
  hasher_.emplace(*TupleDescAttr(source, *column_));
}

std::size_t Router::route(std::optional<Datum> key) const {
  if (!hasher_) return 0;
  const std::optional<std::size_t> target = slices_.find((*hasher_)(key));
  if (!target) {
    ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
            errmsg("a shard holds a row that belongs in another shard"),
            errhint("Rehash the table with undistribute_table() and create_distributed_table()."));
  }
  return *target;
}

}  // namespace cleave::server
