#include "extension/reshard/steps/scratch.h"

#include "core/job/names.h"
#include "extension/cluster/mirror/stand_ins.h"
#include "extension/pg/names.h"
#include "extension/pg/spi.h"
#include "extension/pg/system_row.h"
#include "extension/reshard/plan/obstacles.h"
#include "extension/reshard/plan/table_facts.h"
#include "extension/reshard/record/claims.h"
#include "extension/reshard/rows/row_index.h"
#include "extension/reshard/steps/create_target.h"
#include "extension/reshard/steps/workers.h"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_rel.h"
#include "commands/extension.h"
#include "commands/publicationcmds.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

constexpr std::size_t kTargetsPerTransaction = 32;

Oid publication_of(JobId job) {
  const std::string name = job::publication_name(job);
  const Oid id = pg_call(get_publication_oid, name.c_str(), /*missing_ok=*/true);
  const bool ours = pg_call(getExtensionOfObject, PublicationRelationId, id) != InvalidOid;
  return ours ? id : InvalidOid;
}

void drop_publication(JobId job) {
  const Oid publication = publication_of(job);
  if (publication == InvalidOid) return;
  // Dropped with the publication, each member would take a lock.
  for (const SystemRow& member :
       SystemRow::matching(PublicationRelRelationId, PublicationRelPrpubidIndexId,
                           {{Anum_pg_publication_rel_prpubid, publication}})) {
    const Oid id = member.as<FormData_pg_publication_rel>().oid;
    pg_call(RemovePublicationRelById, id);
    pg_call(deleteDependencyRecordsFor, PublicationRelRelationId, id, false);
  }
  leave_extension(address_of(PublicationRelationId, publication));
  next_command();
  drop_object(address_of(PublicationRelationId, publication));
  next_command();
}

// ALTER TABLE would lock writers out. They read this anew whenever they next lock the table.
void set_replica_identity(Oid relation, char identity, std::optional<char> own) {
  pg_call(LockRelationOid, relation, AccessShareLock);
  edit_class(relation, [&](SystemRow&, FormData_pg_class& form) { form.relreplident = identity; });
  catalog_session().execute(
      sql("UPDATE cleave_internal.job_source SET own_replica_identity = {} WHERE relation = {}",
          own ? std::optional{Text{std::string(1, *own)}} : std::nullopt, relation));
}

void make_wal_quote_keys(const PlannedTable& table) {
  for (const Source& source : table.sources) {
    if (!table.holds_rows || !is_here(source.node) ||
        logs_columns(OpenRelation::briefly(source.relation, AccessShareLock).get(),
                     table.key_columns)) {
      continue;
    }
    pg_call(LockRelationOid, table.table, AccessShareLock);
    set_replica_identity(source.relation, REPLICA_IDENTITY_FULL,
                         describe(source.relation).relreplident);
  }
}

// Until an earlier step is committed here, the plan does not tell which tables are scratch.
void await_earlier_steps(JobId job) {
  if (this_node() != kCoordinator) claim_to_swap(job);
}

bool any_has_more(OnWorkers step) { return std::ranges::count(step.finish(), "t") != 0; }

void record_target(const Target& target, std::optional<Oid> relation) {
  catalog_session().execute(
      sql("UPDATE cleave_internal.job_target SET relation = {} WHERE shard_id = {}", relation,
          target.id));
}

}  // namespace

void join_extension(ObjectAddress object) {
  const ObjectAddress extension =
      address_of(ExtensionRelationId, pg_call(get_extension_oid, "cleave", false));
  pg_call(recordDependencyOn, &object, &extension, DEPENDENCY_EXTENSION);
}

void leave_extension(ObjectAddress object) {
  pg_call(deleteDependencyRecordsForClass, object.classId, object.objectId, ExtensionRelationId,
          DEPENDENCY_EXTENSION);
}

void prepare_job(JobId job) {
  await_earlier_steps(job);
  const ActAs superuser = ActAs::superuser();
  Plan plan = *plan_of(job);
  if (this_node() == kCoordinator) {
    // The job may be starting over because a table has changed.
    require_still_suitable(plan);
    for (PlannedTable& table : plan) read_table_facts(table);
    forget_plan(job);
    store_plan(job, plan);
    share_plan(job, plan);
  }
  OnWorkers(plan, sql("SELECT cleave_internal.prepare({})", job)).finish();
  for (const PlannedTable& table : plan) make_wal_quote_keys(table);
  if (this_node() != kCoordinator || !workers_in(plan).empty()) return;
  const std::string name = job::publication_name(job);
  run_ddl(sql("CREATE PUBLICATION {}", Identifier{name}));
  join_extension(
      address_of(PublicationRelationId, pg_call(get_publication_oid, name.c_str(), false)));
}

void wait_for_writers(JobId job) {
  OnWorkers(*plan_of(job), sql("SELECT cleave_internal.wait_for_writers({})", job), Access::read)
      .finish();
  for (const std::shared_ptr<const Plan> plan = plan_of(job); const PlannedTable& table : *plan) {
    for (const Source& source : table.sources) {
      if (!source.own_replica_identity) continue;
      LOCKTAG tag;
      SET_LOCKTAG_RELATION(tag, MyDatabaseId, source.relation);
      pg_call(WaitForLockers, tag, ShareLock, false);
    }
  }
}

bool create_targets(JobId job) {
  await_earlier_steps(job);
  const ActAs superuser = ActAs::superuser();
  std::size_t created = 0;
  for (const std::shared_ptr<const Plan> plan = plan_of(job); const PlannedTable& table : *plan) {
    for (const Target& target : table.targets) {
      if (!table.moves_rows() || target.relation != InvalidOid) continue;
      if (created++ == kTargetsPerTransaction) return true;
      const OpenRelation relation(create_target(table, target), NoLock);
      join_extension(address_of(RelationRelationId, relation->rd_id));
      PublicationRelInfo member{relation.get(), nullptr, NIL};
      if (const Oid publication = publication_of(job)) {
        // Otherwise pg_dump would list the member, though neither the publication nor the table.
        join_extension(pg_call(publication_add_relation, publication, &member, false));
      }
      record_target(target, relation->rd_id);
    }
  }
  return any_has_more(
      OnWorkers(*plan_of(job), sql("SELECT cleave_internal.create_targets({})", job)));
}

bool discard_scratch(JobId job) {
  await_earlier_steps(job);
  const ActAs superuser = ActAs::superuser();
  const std::shared_ptr<const Plan> plan = plan_of(job);
  drop_publication(job);
  std::size_t dropped = 0;
  for (const PlannedTable& table : *plan) {
    for (const Target& target : table.targets) {
      if (target.relation == InvalidOid) continue;
      if (dropped++ == kTargetsPerTransaction) return true;
      record_target(target, std::nullopt);
      if (!relation_exists(target.relation)) continue;
      leave_extension(address_of(RelationRelationId, target.relation));
      next_command();
      drop_object(address_of(RelationRelationId, target.relation));
    }
  }
  bool restored = false;
  for (const PlannedTable& table : *plan) {
    for (const Source& source : table.sources) {
      if (!source.own_replica_identity || !relation_exists(source.relation)) continue;
      set_replica_identity(source.relation, *source.own_replica_identity, std::nullopt);
      restored = true;
    }
  }
  if (this_node() != kCoordinator) {
    forget_plan(job);
    drop_empty_shells(*plan);
    return false;
  }
  // What is done here is committed first, because a worker may be down.
  if (dropped != 0 || restored) return true;
  if (!workers_in(*plan).empty()) keep_publications_still();
  return any_has_more(OnWorkers(*plan, sql("SELECT cleave_internal.discard_scratch({})", job)));
}

void release_targets(JobId job, const Plan& plan) {
  for (const PlannedTable& table : plan) {
    for (const Target& target : table.targets) {
      if (target.relation == InvalidOid) continue;
      leave_extension(address_of(RelationRelationId, target.relation));
      if (table.key_columns.empty()) drop_fingerprint_index(target);
    }
  }
  drop_publication(job);
}

}  // namespace cleave::extension
