#include "extension/queue/checks.h"

#include "extension/pg/invalidation.h"
#include "extension/pg/scope.h"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/execnodes.h"
#include "optimizer/optimizer.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
}

namespace cleave::extension {
namespace {

bool checks_changed = false;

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
  static auto& known = *new std::unordered_map<Oid, bool>;
  static bool listening = false;
  if (!std::exchange(listening, true)) {
    listen_to_relation_changes([](Datum, Oid) { checks_changed = true; });
    for (const int cache : {CONSTROID, PROCOID}) {
      pg_call(
          CacheRegisterSyscacheCallback, cache,
          +[](Datum, int, std::uint32_t) { checks_changed = true; }, Datum{0});
    }
  }
  if (std::exchange(checks_changed, false)) known.clear();
  if (const auto found = known.find(relation->rd_id); found != known.end()) return found->second;
  const Arena arena;
  const AllocateIn in_arena(arena);
  const bool has = pg_call(row_has_changeable_checks, relation->rd_att);
  return known[relation->rd_id] = has;
}

}  // namespace cleave::extension
