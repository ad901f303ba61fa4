#include "extension/capture/decode/appearance.h"

#include "extension/capture/decode/dropped_catalog.h"
#include "extension/catalog/lookup.h"
#include "extension/catalog/scan.h"
#include "extension/pg/invalidation.h"
#include "extension/pg/scope.h"

extern "C" {
#include "catalog/pg_publication.h"
}

namespace cleave::extension {
namespace {

// Appearances are cheap to find again, so a change to any relation ends them all. That covers
// cleave's catalog too, whose every write invalidates its table.
bool stale = false;

void on_relation_change(Datum /*argument*/, Oid /*relation*/) { stale = true; }

std::vector<std::string> asked_for;

Appearance appearance_as(std::optional<Oid> table, Relation shard, bool from_worker = false) {
  if (!table) return {};
  const OpenRelation opened = OpenRelation::unlocked(*table);
  ColumnOrder order(shard->rd_att, opened->rd_att);
  for (int at = 0; at < opened->rd_att->natts; ++at) {
    const FormData_pg_attribute* column = TupleDescAttr(opened->rd_att, at);
    const std::optional<int> source = order.source_of(at);
    if (!source || TupleDescAttr(shard->rd_att, *source)->atttypid == column->atttypid) continue;
    throw Error(sqlstate::kDatatypeMismatch, "a decoded row's column \"{}\" has another type",
                NameStr(column->attname));
  }
  return {.hidden = false, .shown_as = Appearance::AsTable{*table, std::move(order), from_worker}};
}

// What pgoutput does for publish_via_partition_root where it can see the partition tree.
Oid published_as(Oid shell) {
  Oid table = shell;
  std::optional<std::int32_t> fewest;
  scan_catalog(CatalogTable::published_as, OidColumnIs{0, shell}, [&](const CatalogRow& row) {
    const std::int32_t ancestors = DatumGetInt32(*row[3]);
    if (std::ranges::count(asked_for, NameStr(*DatumGetName(*row[1]))) == 0 ||
        (fewest && *fewest < ancestors))
      return;
    table = DatumGetObjectId(*row[2]);
    fewest = ancestors;
  });
  return table;
}

Appearance find_appearance(Relation relation) {
  const Oid id = RelationGetRelid(relation);
  if (!extension_installed()) return {};
  if (is_catalog_relation(id)) return {.hidden = true, .shown_as = std::nullopt};
  if (catalog_dropped_since()) return appearance_as(table_of_apparent_shard(relation), relation);
  // A new shard stays among its job's targets for a moment after the cutover, so this comes first.
  if (relation->rd_rel->relispartition) {
    if (const std::optional<Shard> shard = find_shard(id)) {
      return appearance_as(published_as(shard->table), relation, shard->node != kCoordinator);
    }
  }
  return {.hidden = is_scratch_relation(id), .shown_as = std::nullopt};
}

}  // namespace

void show_for(std::vector<std::string> publications) {
  asked_for = std::move(publications);
  stale = true;
}

bool publishes_truncations() {
  return std::ranges::any_of(asked_for, [](const std::string& name) {
    const Publication* publication = pg_call(GetPublicationByName, name.c_str(), true);
    return publication != nullptr && publication->pubactions.pubtruncate;
  });
}

const Appearance& appearance_of(Relation relation) {
  static std::unordered_map<Oid, Appearance> appearances;
  static bool listening = false;
  if (!listening) {
    listen_to_relation_changes(on_relation_change);
    listening = true;
  }
  if (std::exchange(stale, false)) appearances.clear();
  const Oid id = RelationGetRelid(relation);
  if (const auto found = appearances.find(id); found != appearances.end()) return found->second;
  return appearances.emplace(id, find_appearance(relation)).first->second;
}

}  // namespace cleave::extension
