#include "extension/queue/checks.h"

#include "core/base/cached.h"
#include "extension/pg/invalidation.h"
#include "extension/pg/scope.h"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/execnodes.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
}

namespace cleave::extension {
namespace {

// These two may raise a server error.
bool type_has_changeable_checks(Oid type);

bool row_has_changeable_checks(TupleDesc columns) {
  for (int at = 0; columns->constr != nullptr && at < columns->constr->num_check; ++at) {
    if (contain_mutable_functions(
            static_cast<Node*>(stringToNode(columns->constr->check[at].ccbin))))
      return true;
  }
  for (int at = 0; at < columns->natts; ++at) {
    const FormData_pg_attribute* column = TupleDescAttr(columns, at);
    if (!column->attisdropped && type_has_changeable_checks(column->atttypid)) return true;
  }
  return false;
}

bool domain_has_changeable_checks(Oid domain) {
  auto* checks = static_cast<DomainConstraintRef*>(palloc(sizeof(DomainConstraintRef)));
  InitDomainConstraintRef(domain, checks, CurrentMemoryContext, /*need_exprstate=*/false);
  for (int at = 0; at < list_length(checks->constraints); ++at) {
    const auto* check = static_cast<DomainConstraintState*>(list_nth(checks->constraints, at));
    if (contain_mutable_functions(reinterpret_cast<Node*>(check->check_expr))) return true;
  }
  return false;
}

bool type_has_changeable_checks(Oid type) {
  switch (get_typtype(type)) {
    case TYPTYPE_DOMAIN:
      return domain_has_changeable_checks(type) || type_has_changeable_checks(getBaseType(type));
    case TYPTYPE_COMPOSITE:
      return row_has_changeable_checks(lookup_rowtype_tupdesc_copy(type, -1));
    case TYPTYPE_MULTIRANGE:
      return type_has_changeable_checks(get_multirange_range(type));
    case TYPTYPE_RANGE:
      return type_has_changeable_checks(get_range_subtype(type));
    default:
      return type_is_array(type) && type_has_changeable_checks(get_element_type(type));
  }
}

}  // namespace

bool has_changeable_checks(Relation relation) {
  static CatalogWatch watch{CatalogWatch::kRelations, CONSTROID, PROCOID};
  static CachedByKey<Oid, bool> known;
  return known.get(watch.version(), relation->rd_id, [&] {
    const Arena arena;
    const AllocateIn in_arena(arena);
    return pg_call(row_has_changeable_checks, relation->rd_att);
  });
}

}  // namespace cleave::extension
