// The tables of a publication, as its subscribers must see them.

#include <array>
#include <span>

#include "extension/capture/publication/own_objects.h"
#include "extension/catalog/lookup.h"
#include "extension/catalog/scan.h"
#include "extension/cluster/node/nodes.h"
#include "extension/pg/function.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/pg/system_row.h"
#include "extension/pg/version.h"

extern "C" {
#include "catalog/partition.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_rel.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace cleave::extension {
namespace {

bool is_below_one_of(const std::set<Oid>& tables, Oid table) {
  return pg_call(get_rel_relispartition, table) &&
         std::ranges::any_of(oids_of(pg_call(get_partition_ancestors, table)),
                             [&](Oid ancestor) { return tables.contains(ancestor); });
}

// What the server's own function lists. Calling that would lock each shard.
std::vector<Oid> stock_listing(const Publication* publication) {
  const bool via_root = publication->pubviaroot;
  std::vector<Oid> relations = oids_of(pg_call([&] {
    if (publication->alltables) return GetAllTablesPublicationRelations(via_root);
    const PublicationPartOpt level = via_root ? PUBLICATION_PART_ROOT : PUBLICATION_PART_LEAF;
    return list_concat(GetPublicationRelations(publication->oid, level),
                       GetAllSchemaPublicationRelations(publication->oid, level));
  }));
  const std::set<Oid> all(relations.begin(), relations.end());
  if (via_root) std::erase_if(relations, [&](Oid table) { return is_below_one_of(all, table); });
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
std::vector<Oid> tables_of(const Publication* publication) {
  if (std::vector<Oid> targets = job_targets_of(publication->name); !targets.empty())
    return targets;
  if (const auto tables = tables_of_copy(publication)) return *tables;
  for (;;) {
    const std::uint64_t version = catalog_version();
    std::vector<Oid> tables;
    std::set<Oid> seen;
    for (const Oid relation : stock_listing(publication)) {
      const std::optional<Oid> table = listed_for(publication, relation);
      if (table && seen.insert(*table).second) tables.push_back(*table);
    }
    pg_call(AcceptInvalidationMessages);
    if (catalog_version() == version) return tables;
    check_for_interrupts();
  }
}

// A publication, a table, its column list and its row filter.
struct Listed {
  static constexpr int kColumns = 2;
  static constexpr int kFilter = 3;

  // Publishing the whole schema overrides the list and the filter.
  Listed(const Publication* publication, Oid table)
      : values{ObjectIdGetDatum(publication->oid), ObjectIdGetDatum(table)} {
    pg_call([&] {
      if (covers_schema_of(publication, table)) return;
      HeapTuple member = SearchSysCacheCopy2(PUBLICATIONRELMAP, values[1], values[0]);
      if (member == nullptr) return;
      values[kColumns] = SysCacheGetAttr(PUBLICATIONRELMAP, member, Anum_pg_publication_rel_prattrs,
                                         &nulls[kColumns]);
      values[kFilter] = SysCacheGetAttr(PUBLICATIONRELMAP, member, Anum_pg_publication_rel_prqual,
                                        &nulls[kFilter]);
    });
  }

  std::array<Datum, 4> values;
  std::array<bool, 4> nulls{false, false, true, true};
};

// Those that are sent when the publication names none.
std::vector<AttrNumber> usual_columns(const Publication* publication, Oid table) {
  std::vector<AttrNumber> numbers;
  for (const SystemRow& row : SystemRow::matching(AttributeRelationId, AttributeRelidNumIndexId,
                                                  {{Anum_pg_attribute_attrelid, table}})) {
    const auto& column = row.as<FormData_pg_attribute>();
    const bool sent = column.attgenerated == ATTRIBUTE_GENERATED_STORED
                          ? publishes_stored_columns(publication)
                          : column.attgenerated == '\0';
    if (column.attnum > 0 && !column.attisdropped && sent) numbers.push_back(column.attnum);
  }
  return numbers;
}

std::vector<const Publication*> publications_named(Datum names) {
  Datum* elements = nullptr;
  int count = 0;
  pg_call([&] {
    deconstruct_array(DatumGetArrayTypeP(names), TEXTOID, -1, false, TYPALIGN_INT, &elements,
                      nullptr, &count);
  });
  std::vector<const Publication*> publications;
  for (const Datum name : std::span(elements, count)) {
    publications.push_back(
        pg_call([&] { return GetPublicationByName(TextDatumGetCString(name), false); }));
  }
  return publications;
}

ReturnSetInfo* start_result(FunctionCallInfo call) {
  pg_call(InitMaterializedSRF, call, 0);
  return reinterpret_cast<ReturnSetInfo*>(call->resultinfo);
}

}  // namespace

CLEAVE_FUNCTION(cleave_publication_tables) {
  const std::string name = call.text(0);
  const Publication* publication = pg_call(GetPublicationByName, name.c_str(), false);
  const ReturnSetInfo* result = start_result(call.info());
  for (const Oid table : tables_of(publication)) {
    Listed row(publication, table);
    pg_call(tuplestore_putvalues, result->setResult, result->setDesc, &row.values[1],
            &row.nulls[1]);
  }
  return kVoid;
}

// A partition is left out if one of the publications sends it under the name of a table above it.
CLEAVE_FUNCTION(cleave_tables_of_publications) {
  std::vector<std::pair<const Publication*, Oid>> members;
  std::set<Oid> roots;
  for (const Publication* publication : publications_named(call.datum(0))) {
    for (const Oid table : tables_of(publication)) {
      members.emplace_back(publication, table);
      if (publication->pubviaroot) roots.insert(table);
    }
  }
  const ReturnSetInfo* result = start_result(call.info());
  for (const auto& [publication, table] : members) {
    if (!roots.empty() && is_below_one_of(roots, table)) continue;
    Listed row(publication, table);
    if (row.nulls[Listed::kColumns]) {
      const std::vector<AttrNumber> columns = usual_columns(publication, table);
      row.nulls[Listed::kColumns] = columns.empty();
      row.values[Listed::kColumns] =
          PointerGetDatum(pg_call(buildint2vector, columns.data(), std::ssize(columns)));
    }
    pg_call(tuplestore_putvalues, result->setResult, result->setDesc, row.values.data(),
            row.nulls.data());
  }
  return kVoid;
}

}  // namespace cleave::extension
