#include "extension/capture/publication/own_objects.h"

#include "core/job/names.h"
#include "extension/catalog/lookup.h"
#include "extension/catalog/scan.h"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "commands/extension.h"
}

namespace cleave::extension {
namespace {

bool is_member(Oid relation) {
  const Oid extension = getExtensionOfObject(RelationRelationId, relation);
  return extension != InvalidOid && extension == get_extension_oid("cleave", /*missing_ok=*/true);
}

bool is_being_reshaped(Oid table) {
  bool found = false;
  scan_catalog(CatalogTable::job_table, OidColumnIs{0, table},
               [&](const CatalogRow& /*row*/) { found = true; });
  return found;
}

}  // namespace

bool is_own_relation(Oid relation) {
  return is_catalog_relation(relation) || (job_using(relation) && !is_being_reshaped(relation)) ||
         pg_call(is_member, relation);
}

std::vector<Oid> job_targets_of(std::string_view publication) {
  std::vector<Oid> targets;
  scan_catalog(CatalogTable::job_target, std::nullopt, [&](const CatalogRow& row) {
    const std::optional<Datum>& relation = row[3];
    if (relation && publication == job::publication_name(JobId{DatumGetInt64(*row[1])})) {
      targets.push_back(DatumGetObjectId(*relation));
    }
  });
  return targets;
}

}  // namespace cleave::extension
