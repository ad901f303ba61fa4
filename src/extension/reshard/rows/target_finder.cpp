#include "extension/reshard/rows/target_finder.h"

#include "extension/pg/tuple/key_hash.h"
#include "extension/pg/tuple/values.h"

extern "C" {
#include "utils/typcache.h"
}

namespace cleave::extension {
namespace {

std::vector<Slice> slices_of(const PlannedTable& table) {
  std::vector<Slice> slices;
  slices.reserve(table.targets.size());
  for (const Target& target : table.targets) slices.push_back(target.slice);
  return slices;
}

// Any column will do to spread the rows that a table has when it is distributed randomly.
std::optional<int> first_hashable(TupleDesc columns) {
  for (int at = 0; at < columns->natts; ++at) {
    const FormData_pg_attribute* column = TupleDescAttr(columns, at);
    if (column->attisdropped || column->attgenerated != '\0') continue;
    const TypeCacheEntry* type =
        pg_call(lookup_type_cache, column->atttypid, TYPECACHE_HASH_EXTENDED_PROC);
    if (type->hash_extended_proc != InvalidOid) return at;
  }
  return std::nullopt;
}

// The target that a moving shard becomes.
std::optional<std::size_t> successor_of(const PlannedTable& table, Oid relation) {
  const auto source = std::ranges::find(table.sources, relation, &Source::relation);
  for (std::size_t at = 0; source != table.sources.end() && at < table.targets.size(); ++at) {
    if (table.targets[at].becomes == source->shard) return at;
  }
  return std::nullopt;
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
  return hash_of_key(function_, collation_, value);
}

TargetFinder::TargetFinder(const PlannedTable& table, Oid source, TupleDesc columns)
    : slices_(slices_of(table)) {
  if (table.targets.size() == 1) return;
  if (const std::string& key = table.distribution.value().column; !key.empty()) {
    column_ = column_named(key, columns);
  } else if (table.is_plain()) {
    column_ = first_hashable(columns);
  } else {
    only_ = successor_of(table, source);
  }
  if (column_) hasher_.emplace(*TupleDescAttr(columns, *column_));
}

std::size_t TargetFinder::find(std::optional<Datum> key) const {
  const std::optional<std::size_t> target = hasher_ ? slices_.find((*hasher_)(key)) : only_;
  if (!target) {
    ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
            errmsg("a shard holds a row that belongs in another shard"),
            errhint("Rehash the table with undistribute_table() and create_distributed_table()."));
  }
  return *target;
}

}  // namespace cleave::extension
