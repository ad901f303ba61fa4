// The tables of a publication, as its subscribers must see them.

#include <array>

#include "server/bridge/function.h"
#include "server/bridge/scope.h"
#include "server/bridge/spi.h"
#include "server/catalog/lookup.h"
#include "server/catalog/scan.h"
#include "server/cluster/nodes.h"
#include "server/publication/own_objects.h"

extern "C" {
#include "catalog/partition.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_rel.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace cleave::server {
namespace {

// What the server's own function lists.
List* stock_listing(Datum publication_name) {
  FmgrInfo function;
  fmgr_info(F_PG_GET_PUBLICATION_TABLES, &function);
  ReturnSetInfo* set = makeNode(ReturnSetInfo);
  set->econtext = CreateStandaloneExprContext();
  set->allowedModes = SFRM_ValuePerCall;
  LOCAL_FCINFO(call, 1);
  InitFunctionCallInfoData(*call, &function, 1, InvalidOid, nullptr, reinterpret_cast<Node*>(set));
  call->args[0] = {publication_name, false};

  List* relations = NIL;
  for (Datum row = FunctionCallInvoke(call); set->isDone != ExprEndResult;
       row = FunctionCallInvoke(call)) {
    bool is_null = false;
    const Datum relation = GetAttributeByNum(DatumGetHeapTupleHeader(row), 1, &is_null);
    relations = lappend_oid(relations, DatumGetObjectId(relation));
  }
  FreeExprContext(set->econtext, true);
  return relations;
}

bool names(const Publication* publication, Oid relation) {
  return SearchSysCacheExists2(PUBLICATIONRELMAP, ObjectIdGetDatum(relation),
                               ObjectIdGetDatum(publication->oid));
}

bool covers_schema_of(const Publication* publication, Oid relation) {
  return publication->alltables ||
         SearchSysCacheExists2(PUBLICATIONNAMESPACEMAP,
                               ObjectIdGetDatum(get_rel_namespace(relation)),
                               ObjectIdGetDatum(publication->oid));
}

// A shard may be listed for the schema that it is in while its table is in another.
bool publishes(const Publication* publication, Oid table) {
  return covers_schema_of(publication, table) || names(publication, table) ||
         GetTopMostAncestorInPublication(publication->oid, get_partition_ancestors(table),
                                         nullptr) != InvalidOid;
}

std::optional<Oid> listed_for(const Publication* publication, Oid relation) {
  if (const std::optional<Shard> shard = find_shard(relation)) {
    return pg_call(publishes, publication, shard->table) ? std::optional{shard->table}
                                                         : std::nullopt;
  }
  return is_own_relation(relation) ? std::nullopt : std::optional{relation};
}

// Empty unless this is a worker's copy of the coordinator's publication.
std::optional<std::vector<Oid>> tables_of_copy(const Publication* publication) {
  if (this_node() == kCoordinator) return std::nullopt;
  const Rows rows = catalog_session().query(
      sql("SELECT relation::oid FROM cleave_internal.publication_copy"
          " LEFT JOIN cleave_internal.published_here ON publication = pubname WHERE oid = {}",
          publication->oid));
  if (rows.empty()) return std::nullopt;
  std::vector<Oid> tables;
  for (const Row& row : rows) {
    if (const auto table = row.maybe<Oid>(0)) tables.push_back(*table);
  }
  return tables;
}

// A cutover that commits between the server's listing and the look at cleave's catalog would
// leave shards that the catalog no longer knows, so the listing starts again after one.
std::vector<Oid> tables_of(const Publication* publication, Datum name) {
  if (std::vector<Oid> targets = job_targets_of(publication->name); !targets.empty())
    return targets;
  if (const auto tables = tables_of_copy(publication)) return *tables;
  for (;;) {
    const std::uint64_t version = catalog_version();
    std::vector<Oid> tables;
    std::set<Oid> seen;
    for (const Oid relation : oids_of(pg_call(stock_listing, name))) {
      const std::optional<Oid> table = listed_for(publication, relation);
      if (table && seen.insert(*table).second) tables.push_back(*table);
    }
    pg_call(AcceptInvalidationMessages);
    if (catalog_version() == version) return tables;
    check_for_interrupts();
  }
}

// The table, its column list and its row filter. Publishing the whole schema overrides both.
void add_row(ReturnSetInfo* result, const Publication* publication, Oid table) {
  std::array<Datum, 3> values{ObjectIdGetDatum(table)};
  std::array nulls{false, true, true};
  HeapTuple member = covers_schema_of(publication, table)
                         ? nullptr
                         : SearchSysCacheCopy2(PUBLICATIONRELMAP, ObjectIdGetDatum(table),
                                               ObjectIdGetDatum(publication->oid));
  if (member != nullptr) {
    values[1] =
        SysCacheGetAttr(PUBLICATIONRELMAP, member, Anum_pg_publication_rel_prattrs, &nulls[1]);
    values[2] =
        SysCacheGetAttr(PUBLICATIONRELMAP, member, Anum_pg_publication_rel_prqual, &nulls[2]);
  }
  tuplestore_putvalues(result->setResult, result->setDesc, values.data(), nulls.data());
}

}  // namespace

CLEAVE_FUNCTION(cleave_publication_tables) {
  const std::string name = call.text(0);
  const Publication* publication = pg_call(GetPublicationByName, name.c_str(), false);
  pg_call(InitMaterializedSRF, call.info(), 0);
  auto* result = reinterpret_cast<ReturnSetInfo*>(call.info()->resultinfo);
  for (const Oid table : tables_of(publication, call.datum(0))) {
    pg_call(add_row, result, publication, table);
  }
  return kVoid;
}

}  // namespace cleave::server
