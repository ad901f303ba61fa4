#include "extension/reshard/record/claims.h"

extern "C" {
#include "catalog/pg_extension.h"
#include "storage/lmgr.h"
}

namespace cleave::extension {
namespace {

// The server locks extensions with a sub-id of zero only.
enum class Claim : std::uint16_t { table = 0xC1EA, group, job, stream, retired };

void take(Claim claim, Oid object, LOCKMODE mode) {
  pg_call(LockDatabaseObject, ExtensionRelationId, object, static_cast<std::uint16_t>(claim), mode);
}

}  // namespace

void claim_table(Oid table) { take(Claim::table, table, ExclusiveLock); }
void claim_to_join(ColocationId group) { take(Claim::group, group.value(), ShareLock); }
void claim_to_reshape(ColocationId group) { take(Claim::group, group.value(), ExclusiveLock); }

void claim_to_apply(JobId job, NodeId from) {
  take(Claim::job, job.value(), ShareLock);
  take(Claim::stream, static_cast<Oid>(job.value()) << 16U ^ static_cast<Oid>(from.value()),
       ExclusiveLock);
}

void claim_to_swap(JobId job) { take(Claim::job, job.value(), ExclusiveLock); }

void claim_retired_shards() { take(Claim::retired, InvalidOid, ExclusiveLock); }

}  // namespace cleave::extension
