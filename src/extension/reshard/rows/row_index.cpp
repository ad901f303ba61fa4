#include "extension/reshard/rows/row_index.h"

#include "extension/pg/function.h"
#include "extension/pg/names.h"
#include "extension/pg/spi.h"
#include "extension/pg/system_row.h"
#include "extension/pg/tuple/codec.h"
#include "extension/pg/version.h"
#include "extension/reshard/record/shard_names.h"

extern "C" {
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace cleave::extension {
namespace {

// Empty unless the index is unique at every moment, over all rows, on columns that are NOT NULL.
std::set<std::string> key_of(Oid index, TupleDesc columns) {
  const SystemRow row = index_row(index);
  const auto& form = row.as<FormData_pg_index>();
  if (!form.indisunique || !form.indimmediate || !form.indisvalid ||
      row.get(Anum_pg_index_indpred)) {
    return {};
  }
  std::set<std::string> names;
  for (int at = 0; at < form.indnkeyatts; ++at) {
    const AttrNumber number = form.indkey.values[at];
    if (number <= 0 || !is_never_null(columns, number - 1)) return {};
    names.insert(NameStr(TupleDescAttr(columns, number - 1)->attname));
  }
  return names;
}

std::string fingerprint_index_name(const Target& target) {
  return name_in_shard("cleave_fingerprint", target.id);
}

Oid fingerprint_index(const Target& target) {
  const std::string name = fingerprint_index_name(target);
  return pg_call(get_relname_relid, name.c_str(), describe(target.relation).relnamespace);
}

}  // namespace

std::vector<std::string> choose_key(Oid table) {
  const auto relation = OpenRelation::briefly(table, AccessShareLock);
  std::set<std::string> best;
  int best_rank = -1;
  for (const Oid index : oids_of(pg_call(RelationGetIndexList, relation.get()))) {
    const auto& form = index_row(index).as<FormData_pg_index>();
    const int rank = form.indisreplident ? 2 : form.indisprimary ? 1 : 0;
    std::set<std::string> key = key_of(index, relation->rd_att);
    if (key.empty() || rank <= best_rank) continue;
    best = std::move(key);
    best_rank = rank;
  }
  return {best.begin(), best.end()};
}

bool logs_columns(Relation source, const std::vector<std::string>& key) {
  if (source->rd_rel->relreplident == REPLICA_IDENTITY_FULL) return true;
  const Oid identity = pg_call(RelationGetReplicaIndex, source);
  return identity != InvalidOid && !key.empty() &&
         std::ranges::equal(key_of(identity, source->rd_att), key);
}

Oid lookup_index(const PlannedTable& table, const Target& target, Encoding encoding) {
  if (table.key_columns.empty()) {
    if (fingerprint_index(target) == InvalidOid) {
      const ActAs superuser = ActAs::superuser();
      const QualifiedName name = qualified_name(target.relation);
      run_ddl(sql("CREATE INDEX {} ON {} (cleave_internal.fingerprint({}.*, {}))",
                  Identifier{fingerprint_index_name(target)}, name, Identifier{name.name},
                  encoding == Encoding::portable));
    }
    return fingerprint_index(target);
  }
  const auto relation = OpenRelation::briefly(target.relation, AccessShareLock);
  for (const Oid index : oids_of(pg_call(RelationGetIndexList, relation.get()))) {
    if (std::ranges::equal(key_of(index, relation->rd_att), table.key_columns)) return index;
  }
  throw Error(sqlstate::kStartOver, "the key of \"{}\" was changed during the job",
              relation_name(table.table));
}

void drop_fingerprint_index(const Target& target) {
  if (const Oid index = fingerprint_index(target); index != InvalidOid) {
    drop_object(address_of(RelationRelationId, index));
  }
}

std::string encode_row(const RowValues& row, TupleDesc columns, Encoding encoding) {
  std::string tuple;
  if (encoding == Encoding::portable) {
    RowCodec(columns).write(row, tuple);
    return tuple;
  }
  std::vector<Datum> datums(columns->natts);
  std::vector<change::Value> images;
  for (int at = 0; at < columns->natts; ++at) {
    const FormData_pg_attribute& column = *TupleDescAttr(columns, at);
    if (column.attisdropped) continue;
    change::Value& image = images.emplace_back();
    if (!row.get(at)) continue;
    datums[at] = *row.get(at);
    image = {change::Value::Kind::binary, pg_call(image_of, datums[at], column)};
  }
  return change::Tuple::encode(images);
}

std::int64_t fingerprint(std::string_view tuple) {
  return static_cast<std::int64_t>(hash_bytes_extended(
      reinterpret_cast<const unsigned char*>(tuple.data()), static_cast<int>(tuple.size()), 0));
}

// Anyone may call it, because an index runs it as the table's owner.
CLEAVE_FUNCTION(cleave_fingerprint) {
  const Datum argument = call.datum(0);
  HeapTupleData row{};
  row.t_data = pg_call([&] { return DatumGetHeapTupleHeader(argument); });
  row.t_len = HeapTupleHeaderGetDatumLength(row.t_data);
  const Oid type = HeapTupleHeaderGetTypeId(row.t_data);
  if (type == RECORDOID)
    throw Error(sqlstate::kWrongObjectType, "only a table's row has a fingerprint");
  TupleDesc columns = pg_call(lookup_rowtype_tupdesc, type, -1);
  RowValues values(columns->natts);
  pg_call([&] { values.deform(&row, columns); });
  const std::string tuple =
      encode_row(values, columns, call.boolean(1) ? Encoding::portable : Encoding::images);
  pg_call([&] { ReleaseTupleDesc(columns); });
  return Int64GetDatum(fingerprint(tuple));
}

}  // namespace cleave::extension
