#include "extension/pg/scope.h"

extern "C" {
#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "replication/origin.h"
#include "utils/guc.h"
}

namespace cleave::extension {

OpenRelation::OpenRelation(Oid id, LOCKMODE lock) : relation_(pg_call(relation_open, id, lock)) {}

OpenRelation OpenRelation::unlocked(Oid id) {
  Relation relation = pg_call(RelationIdGetRelation, id);
  if (relation == nullptr) throw Error(sqlstate::kUndefinedTable, "relation {} does not exist", id);
  return OpenRelation(relation);
}

OpenRelation OpenRelation::briefly(Oid id, LOCKMODE lock) {
  OpenRelation relation(id, lock);
  relation.to_release_ = lock;
  return relation;
}

OpenRelation::~OpenRelation() {
  // While an error travels, the abort that follows drops the reference, and may have already.
  if (relation_ != nullptr && std::uncaught_exceptions() == 0)
    pg_call_or_exit(relation_close, relation_, to_release_);
}

Arena::Arena()
    : context_(pg_call([] {
        return AllocSetContextCreate(TopMemoryContext, "cleave", ALLOCSET_DEFAULT_SIZES);
      })) {}

ActAs::ActAs(Oid role, const std::string& search_path) : settings_level_(NewGUCNestLevel()) {
  // Unless it is listed, the temporary schema comes first, and another role may have filled it.
  const std::string path = search_path.ends_with("pg_temp") ? search_path
                           : search_path.find_first_not_of(' ') == std::string::npos
                               ? "pg_temp"
                               : search_path + ", pg_temp";
  // Undoing any setting takes a pass over them all.
  if (path != namespace_search_path) set_locally("search_path", path);
  GetUserIdAndSecContext(&previous_role_, &previous_context_);
  SetUserIdAndSecContext(
      role, previous_context_ | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
}

ActAs::~ActAs() {
  pg_call_or_exit(AtEOXact_GUC, /*isCommit=*/false, settings_level_);
  SetUserIdAndSecContext(previous_role_, previous_context_);
}

ActAs ActAs::superuser() { return ActAs(BOOTSTRAP_SUPERUSERID); }

void set_locally(const char* setting, const std::string& value) {
  pg_call(set_config_option, setting, value.c_str(), PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE,
          true, 0, false);
}

InternalWrites::InternalWrites()
    : previous_origin_(std::exchange(replorigin_session_origin, DoNotReplicateId)) {}

InternalWrites::~InternalWrites() { replorigin_session_origin = previous_origin_; }

std::vector<Oid> oids_of(const List* list) {
  std::vector<Oid> oids(list_length(list));
  for (int at = 0; at < list_length(list); ++at) oids[at] = list_nth_oid(list, at);
  return oids;
}

}  // namespace cleave::extension
