#include "extension/reshard/steps/access.h"

#include <span>

#include "extension/pg/scope.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_class.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/syscache.h"
}

// The functions in this namespace call the server directly, and run under one pg_call.
namespace cleave::extension {
namespace {

struct Owners {
  Oid table;
  Oid shard;
};

Form_pg_class class_of(HeapTuple row) { return reinterpret_cast<Form_pg_class>(GETSTRUCT(row)); }

// Null stands for the default rights.
Acl* grants_in(HeapTuple row, int cache, AttrNumber column) {
  bool is_null = false;
  const Datum grants = SysCacheGetAttr(cache, row, column, &is_null);
  return is_null ? nullptr : DatumGetAclPCopy(grants);
}

// A write to a shard would pass by the table's rules and statement triggers. The owner keeps all
// rights, because the queries of foreign keys run as the owner.
Acl* for_shard(Acl* grants, Owners owners) {
  if (grants == nullptr) return nullptr;
  constexpr AclMode kHarmless = ACL_SELECT | kMaintainRight;
  Acl* kept = make_empty_acl();
  for (AclItem item : std::span(ACL_DAT(grants), ACL_NUM(grants))) {
    if (item.ai_grantee != owners.table)
      item.ai_privs &= kHarmless | ACL_GRANT_OPTION_FOR(kHarmless);
    kept = aclupdate(kept, &item, ACL_MODECHG_ADD, owners.table, DROP_RESTRICT);
  }
  return owners.table == owners.shard ? kept : aclnewowner(kept, owners.table, owners.shard);
}

bool same(const Acl* left, const Acl* right) {
  return left == nullptr || right == nullptr ? left == right : aclequal(left, right);
}

HeapTuple with_grants(Relation catalog, HeapTuple row, int column, Acl* grants) {
  Datum value = PointerGetDatum(grants);
  bool is_null = grants == nullptr;
  return heap_modify_tuple_by_cols(row, RelationGetDescr(catalog), 1, &column, &value, &is_null);
}

// DROP ROLE and DROP OWNED find grants through these dependencies.
void record_grantees(Oid shard, AttrNumber column, Oid owner, const Acl* before, const Acl* after) {
  Oid* old_roles = nullptr;
  Oid* new_roles = nullptr;
  const int old_count = aclmembers(before, &old_roles);
  const int new_count = aclmembers(after, &new_roles);
  updateAclDependencies(RelationRelationId, shard, column, owner, old_count, old_roles, new_count,
                        new_roles);
}

Owners mirror_relation(Relation pg_class, HeapTuple table, Oid shard) {
  // The tuple lock keeps VACUUM's in-place update of this row from being lost.
  HeapTuple row = SearchSysCacheLockedCopy1(RELOID, ObjectIdGetDatum(shard));
  if (row == nullptr) elog(ERROR, "cache lookup failed for shard %u", shard);
  const FormData_pg_class* model = class_of(table);
  const Owners owners{model->relowner, class_of(row)->relowner};
  const Acl* before = grants_in(row, RELOID, Anum_pg_class_relacl);
  Acl* after = for_shard(grants_in(table, RELOID, Anum_pg_class_relacl), owners);

  if (!same(before, after) || class_of(row)->relrowsecurity != model->relrowsecurity ||
      class_of(row)->relforcerowsecurity != model->relforcerowsecurity) {
    HeapTuple changed = with_grants(pg_class, row, Anum_pg_class_relacl, after);
    class_of(changed)->relrowsecurity = model->relrowsecurity;
    class_of(changed)->relforcerowsecurity = model->relforcerowsecurity;
    CatalogTupleUpdate(pg_class, &row->t_self, changed);
    record_grantees(shard, 0, owners.shard, before, after);
  }
  UnlockTuple(pg_class, &row->t_self, InplaceUpdateTupleLock);
  return owners;
}

// Columns are matched by name, because a shard lacks the table's dropped ones.
void mirror_column(Relation pg_attribute, HeapTuple model, Oid shard, Owners owners) {
  const auto* column = reinterpret_cast<Form_pg_attribute>(GETSTRUCT(model));
  HeapTuple row = SearchSysCacheCopyAttName(shard, NameStr(column->attname));
  if (row == nullptr) return;
  const Acl* before = grants_in(row, ATTNUM, Anum_pg_attribute_attacl);
  Acl* after = for_shard(grants_in(model, ATTNUM, Anum_pg_attribute_attacl), owners);
  if (after != nullptr && ACL_NUM(after) == 0) after = nullptr;
  if (same(before, after)) return;
  CatalogTupleUpdate(pg_attribute, &row->t_self,
                     with_grants(pg_attribute, row, Anum_pg_attribute_attacl, after));
  record_grantees(shard, reinterpret_cast<Form_pg_attribute>(GETSTRUCT(row))->attnum, owners.shard,
                  before, after);
}

}  // namespace

void mirror_access(Oid table, Oid shard) {
  const Arena arena;
  const AllocateIn in_arena(arena);
  const OpenRelation pg_class(RelationRelationId, RowExclusiveLock);
  const OpenRelation pg_attribute(AttributeRelationId, RowExclusiveLock);
  pg_call([&] {
    CommandCounterIncrement();
    HeapTuple model = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(table));
    if (model == nullptr) elog(ERROR, "cache lookup failed for relation %u", table);
    const Owners owners = mirror_relation(pg_class.get(), model, shard);
    // System columns, which have negative numbers, can be granted too.
    for (AttrNumber number = FirstLowInvalidHeapAttributeNumber + 1;
         number <= class_of(model)->relnatts; ++number) {
      if (HeapTuple column = SearchSysCacheCopyAttNum(table, number)) {
        mirror_column(pg_attribute.get(), column, shard, owners);
      }
    }
    CommandCounterIncrement();
  });
}

}  // namespace cleave::extension
