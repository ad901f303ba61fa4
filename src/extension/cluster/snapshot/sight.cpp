#include "extension/cluster/snapshot/sight.h"

#include "extension/cluster/snapshot/ledger.h"
#include "extension/pg/scope.h"

extern "C" {
#include "access/xact.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

using remote::Moment;

// Beyond so many entries, a lower xmax hides most of them.
constexpr std::size_t kMostListed = 64;

bool is_running(TransactionId local, Snapshot snapshot) {
  return TransactionIdIsValid(local) && local != GetTopTransactionIdIfAny() &&
         pg_call(XidInMVCCSnapshot, local, snapshot);
}

struct Present {
  Snapshot local;
  Excerpt excerpt;
};

// The snapshot comes first, so whatever it shows has its entry.
Present await_decided(const Moment& moment) {
  while (true) {
    Present now{pg_call(GetLatestSnapshot), Excerpt(moment)};
    const auto decided = std::ranges::find_if(now.excerpt.open(), [&](const LedgerEntry& entry) {
      return moment.sees(entry.transaction) && is_running(entry.local, now.local);
    });
    if (decided == now.excerpt.open().end()) return now;
    // On one server the statement would not wait here at all.
    const Assigned without_limit(LockTimeout, 0);
    pg_call(XactLockTableWait, decided->local, nullptr, nullptr, XLTW_None);
  }
}

// Of an entry that has ended here.
bool has_aborted(const LedgerEntry& entry) {
  return entry.place == 0 && TransactionIdIsValid(entry.local) &&
         !pg_call(TransactionIdDidCommit, entry.local);
}

class Verdicts {
 public:
  Verdicts(const Moment& moment, const Excerpt& excerpt, std::uint64_t met)
      : moment_(moment), shown_up_to_(met) {
    const std::uint64_t earlier = excerpt.visit([&](const LedgerEntry& entry) {
      ++entries_;
      if (moment.sees(entry.transaction)) {
        // Another user of the snapshot may come when an aborted one has been dropped.
        if (!has_aborted(entry)) shown_up_to_ = std::max(shown_up_to_, entry.follows);
      } else if (entry.two_phase && entry.place != 0) {
        first_hidden_ = std::min(first_hidden_, entry.place);
      }
    });
    shown_up_to_ = std::max(shown_up_to_, earlier);
  }

  std::size_t entries() const { return entries_; }

  bool shows(const LedgerEntry& entry) const {
    const bool is_seen = moment_.sees(entry.transaction);
    if (entry.two_phase) return is_seen;
    return (is_seen || (entry.place != 0 && entry.place <= shown_up_to_)) &&
           entry.follows < first_hidden_;
  }

 private:
  const Moment& moment_;
  std::uint64_t shown_up_to_;
  std::uint64_t first_hidden_ = UINT64_MAX;
  std::size_t entries_ = 0;
};

// Above every id that is shown, also those of entries before the excerpt.
TransactionId lowest_xmax(const Present& now, const Verdicts& verdicts) {
  TransactionId bound = InvalidTransactionId;
  TransactionId of_earliest = now.local->xmax;
  const auto raise = [&](TransactionId id) {
    if (!TransactionIdIsValid(bound) || TransactionIdFollows(id, bound)) bound = id;
  };
  now.excerpt.visit([&](const LedgerEntry& entry) {
    if (verdicts.shows(entry)) raise(entry.place != 0 ? entry.local_xmax : now.local->xmax);
    if (entry.ended_before != 0) of_earliest = entry.local_xmax;
  });
  raise(of_earliest);
  return TransactionIdPrecedes(bound, now.local->xmax) ? bound : now.local->xmax;
}

}  // namespace

Snapshot registered_copy(Snapshot snapshot) {
  return pg_call([&] {
    PushCopiedSnapshot(snapshot);
    Snapshot copy = RegisterSnapshotOnOwner(GetActiveSnapshot(), TopTransactionResourceOwner);
    PopActiveSnapshot();
    return copy;
  });
}

Sight latest_sight(const Moment& moment) { return {registered_copy(await_decided(moment).local)}; }

Sight sight_at(const Moment& moment, std::uint64_t met) {
  const Present now = await_decided(moment);
  if (now.excerpt.empty()) return {registered_copy(now.local)};

  const Verdicts verdicts(moment, now.excerpt, met);
  Sight sight{.was_costly = verdicts.entries() > kMostListed};
  SnapshotData data = *now.local;
  if (sight.was_costly) data.xmax = lowest_xmax(now, verdicts);
  std::vector<TransactionId> running(data.xip, data.xip + data.xcnt);
  now.excerpt.visit([&](const LedgerEntry& entry) {
    if (!TransactionIdIsValid(entry.local) || verdicts.shows(entry)) return;
    if (!TransactionIdIsValid(sight.oldest_hidden) ||
        TransactionIdPrecedes(entry.local, sight.oldest_hidden)) {
      sight.oldest_hidden = entry.local;
    }
    if (!TransactionIdPrecedes(entry.local, data.xmax)) return;
    running.push_back(entry.local);
    if (TransactionIdPrecedes(entry.local, data.xmin)) data.xmin = entry.local;
    // The server then looks each id's transaction up in pg_subtrans.
    data.suboverflowed |= entry.has_subtransactions;
  });
  if (TransactionIdPrecedes(data.xmax, data.xmin)) data.xmin = data.xmax;
  data.xip = running.data();
  data.xcnt = running.size();
  sight.snapshot = registered_copy(&data);
  return sight;
}

}  // namespace cleave::extension
