#include "extension/reshard/steps/retired.h"

#include "extension/pg/names.h"
#include "extension/pg/spi.h"
#include "extension/pg/system_row.h"
#include "extension/reshard/record/claims.h"
#include "extension/reshard/steps/scratch.h"

namespace cleave::extension {

void retire_shard(Oid table, Oid shard) {
  run_ddl(sql("ALTER TABLE {} DETACH PARTITION {}", qualified_name(table), qualified_name(shard)));
  run_ddl(sql("ALTER TABLE {} RENAME TO {}", qualified_name(shard),
              Identifier{fmt::format("cleave_retired_{}", shard)}));
  join_extension(address_of(RelationRelationId, shard));
  next_command();
}

void drop_retired_shards(JobId job) {
  const ActAs superuser = ActAs::superuser();
  claim_to_swap(job);
  claim_retired_shards();
  for (const Oid shard : catalog_session().values<Oid>(
           sql("SELECT c.oid FROM pg_extension e JOIN pg_depend ON (refclassid, refobjid) = "
               "(e.tableoid, e.oid)"
               " JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid)"
               " WHERE extname = 'cleave' AND deptype = 'e' AND relname = 'cleave_retired_' || "
               "c.oid"))) {
    leave_extension(address_of(RelationRelationId, shard));
    next_command();
    drop_object(address_of(RelationRelationId, shard));
  }
}

}  // namespace cleave::extension
