#include "extension/cluster/sameness/origin.h"

#include "extension/pg/system_row.h"

extern "C" {
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_config_map.h"
#include "catalog/pg_ts_dict.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace cleave::extension {
namespace {

// Each stock configuration maps this many kinds of token, to one dictionary each.
constexpr std::size_t kStockMappings = 19;

// Freezing keeps this number.
TransactionId writer_of(HeapTuple row) { return HeapTupleHeaderGetRawXmin(row->t_data); }

// The transaction in which initdb made its last function. By then it had finished with the others,
// and with text search. Should that function be gone, too much counts as changed.
TransactionId end_of_initdb() {
  static const TransactionId end = [] {
    Oid newest = InvalidOid;
    TransactionId writer = BootstrapTransactionId;
    for (const SystemRow& row :
         SystemRow::matching(DependRelationId, DependDependerIndexId,
                             {{Anum_pg_depend_classid, ProcedureRelationId}})) {
      const Oid function = row.as<FormData_pg_depend>().objid;
      if (function >= FirstNormalObjectId || function < newest) continue;
      writer =
          function > newest ? writer_of(row.tuple()) : std::min(writer, writer_of(row.tuple()));
      newest = function;
    }
    return writer;
  }();
  return end;
}

bool is_from_initdb(TransactionId writer) {
  return !TransactionIdIsNormal(writer) || writer <= end_of_initdb();
}

bool has_original_row(int cache, Oid object) {
  return object < FirstNormalObjectId && is_from_initdb(pg_call([&] {
           HeapTuple row = SearchSysCache1(cache, ObjectIdGetDatum(object));
           if (row == nullptr) return MaxTransactionId;
           const TransactionId writer = writer_of(row);
           ReleaseSysCache(row);
           return writer;
         }));
}

bool has_original_mappings(Oid configuration) {
  const std::vector<SystemRow> mappings = SystemRow::matching(
      TSConfigMapRelationId, TSConfigMapIndexId, {{Anum_pg_ts_config_map_mapcfg, configuration}});
  return mappings.size() == kStockMappings &&
         std::ranges::all_of(mappings, [](const SystemRow& row) {
           return is_from_initdb(writer_of(row.tuple())) &&
                  has_original_row(TSDICTOID, row.as<FormData_pg_ts_config_map>().mapdict);
         });
}

// Read without SQL, because the planner asks. The columns are the catalog, the object and the node.
std::vector<SystemRow> records_of_copies(std::initializer_list<SystemRow::Equals> wanted) {
  const Oid schema = pg_call(get_namespace_oid, "cleave_internal", false);
  return SystemRow::matching(pg_call(get_relname_relid, "mirrored", schema),
                             pg_call(get_relname_relid, "mirrored_pkey", schema), wanted);
}

std::set<std::int32_t> nodes_given(Oid catalog, Oid object) {
  std::set<std::int32_t> nodes;
  for (const SystemRow& row : records_of_copies({{1, catalog}, {2, object}}))
    nodes.insert(DatumGetInt32(row.get(3).value()));
  return nodes;
}

}  // namespace

bool is_untouched_stock(Oid catalog, Oid object) {
  switch (catalog) {
    case ProcedureRelationId:
      return has_original_row(PROCOID, object);
    case TSDictionaryRelationId:
      return has_original_row(TSDICTOID, object);
    case TSConfigRelationId:
      return has_original_row(TSCONFIGOID, object) && has_original_mappings(object);
    default:
      return object < FirstNormalObjectId;
  }
}

bool is_sites_cast(Oid from, Oid to) {
  HeapTuple row = pg_call([&] {
    return SearchSysCacheCopy2(CASTSOURCETARGET, ObjectIdGetDatum(getBaseType(from)),
                               ObjectIdGetDatum(to));
  });
  if (row == nullptr) return false;
  const Oid cast = reinterpret_cast<Form_pg_cast>(GETSTRUCT(row))->oid;
  return cast < FirstNormalObjectId
             ? !is_from_initdb(writer_of(row))
             : pg_call(getExtensionOfObject, CastRelationId, cast) == InvalidOid;
}

bool was_copied(Oid catalog, Oid object) { return !nodes_given(catalog, object).empty(); }

std::set<Oid> copied_objects(Oid catalog) {
  std::set<Oid> objects;
  for (const SystemRow& row : records_of_copies({{1, catalog}}))
    objects.insert(DatumGetObjectId(row.get(2).value()));
  return objects;
}

bool was_copied_with(Oid table, Oid catalog, Oid object) {
  const std::set<std::int32_t> holders = nodes_given(RelationRelationId, table);
  return !holders.empty() && std::ranges::includes(nodes_given(catalog, object), holders);
}

bool holds_object_ids(Oid type) {
  const Oid element = pg_call(get_element_type, type);
  const Oid base = element != InvalidOid ? element : type;
  return base == OIDOID || base == REGPROCOID || (base >= REGPROCEDUREOID && base <= REGTYPEOID) ||
         base == REGCONFIGOID || base == REGDICTIONARYOID || base == REGNAMESPACEOID ||
         base == REGROLEOID || base == REGCOLLATIONOID;
}

}  // namespace cleave::extension
