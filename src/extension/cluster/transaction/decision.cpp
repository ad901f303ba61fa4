#include "extension/cluster/transaction/decision.h"

#include "extension/catalog/scan.h"
#include "extension/cluster/transaction/standbys.h"
#include "extension/pg/function.h"
#include "extension/pg/spi.h"

extern "C" {
#include "access/xact.h"
#include "storage/lock.h"
}

namespace cleave::extension {
namespace {

PreparedName new_name(NodeId node) {
  std::uint64_t salt = 0;
  // A crash can make the server give out a transaction id again.
  if (!pg_strong_random(&salt, sizeof salt)) throw Error(sqlstate::kInternal, "no random numbers");
  return {pg_call(GetTopFullTransactionId).value, node, salt};
}

// Held from before PREPARE TRANSACTION until the coordinator's transaction has ended. Its id could
// not tell that: after a crash, a transaction that waits for the prepared one may get the same id.
LOCKTAG decision_lock(const PreparedName& name) {
  // The server's own advisory locks are of kinds 1 and 2.
  constexpr std::uint16_t kKind = 0xC1EA;
  const std::uint64_t key = std::hash<std::string>{}(name.text());
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, static_cast<std::uint32_t>(key >> 32U),
                       static_cast<std::uint32_t>(key), kKind);
  return tag;
}

bool is_being_decided(const PreparedName& name) {
  const LOCKTAG lock = decision_lock(name);
  return pg_call(LockAcquire, &lock, ShareLock, /*sessionLock=*/false, /*dontWait=*/true) ==
         LOCKACQUIRE_NOT_AVAIL;
}

// For decisions that the standbys lacked at the last look, a position behind the commit.
std::map<std::string, Lsn> unreplicated;

bool standbys_have_decision(const PreparedName& name) {
  const auto now = catalog_session().value<Lsn>(sql("SELECT pg_current_wal_flush_lsn()"));
  if (!standbys_have(unreplicated.emplace(name.text(), now).first->second)) return false;
  unreplicated.erase(name.text());
  return true;
}

}  // namespace

PreparedName record_decision(NodeId node) {
  PreparedName name = new_name(node);
  const LOCKTAG lock = decision_lock(name);
  pg_call(LockAcquire, &lock, ExclusiveLock, /*sessionLock=*/false, /*dontWait=*/false);
  append_to_catalog(CatalogTable::commit_record,
                    {Int32GetDatum(node.value()), text_datum(name.text()),
                     BoolGetDatum(commit_awaits_standbys())});
  return name;
}

Decision decision_on(const PreparedName& name) {
  // In this order: a backend that is done with the transaction has committed its record, or never
  // will.
  const bool is_open = is_being_decided(name);
  const Rows record = catalog_session().query(
      sql("SELECT awaits_standbys FROM cleave_internal.commit_record WHERE gid = {}", name));
  if (record.empty()) return is_open ? Decision::pending : Decision::roll_back;
  const bool waits = record.front().get<bool>(0) && !standbys_have_decision(name);
  return waits ? Decision::awaits_standbys : Decision::commit;
}

}  // namespace cleave::extension
