#include "extension/cluster/serve/context.h"

#include <utility>

#include "extension/cluster/serve/operations.h"
#include "extension/cluster/snapshot/ledger.h"
#include "extension/pg/transaction.h"

extern "C" {
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "utils/acl.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

// The last of this node's commits that this session can have met by a write or a lock. A statement
// that has waited for a row must go on to see the change, although that commit may not have reached
// the coordinator yet.
std::uint64_t last_met = 0;
// The command that sent the write or lock that is running, which may meet more and then fail.
std::optional<CommandId> unfinished_request;

// Kept for the transaction's next snapshot, which is likely to be the same.
struct KnownSight {
  remote::Moment moment;
  std::uint64_t met;
  Sight sight;
};

struct Served {
  // From each of the coordinator's command ids on, what is added to get this server's.
  std::map<CommandId, CommandId> offsets;
  CommandId highest_written = 0;
  std::map<remote::Handle, Sight> snapshots;
  std::optional<KnownSight> known;
  // What was met before this transaction, and by each of its commands.
  std::uint64_t met_earlier = last_met;
  std::map<CommandId, std::uint64_t> met_by;

  remote::Sender sender;
  std::optional<remote::Moment> last_moment;
  bool wrote = false;
};

Served& served() { return Transaction::part<Served>(); }

CommandId translate(CommandId coordinators) {
  const auto next = served().offsets.upper_bound(coordinators);
  return coordinators + (next == served().offsets.begin() ? 0 : std::prev(next)->second);
}

void release(const Sight& sight) {
  if (sight.snapshot != nullptr)
    pg_call(UnregisterSnapshotFromOwner, sight.snapshot, TopTransactionResourceOwner);
}

void forget_known_sight() {
  if (const auto known = std::exchange(served().known, std::nullopt)) release(known->sight);
}

std::uint64_t met_before(CommandId command) {
  const auto next = served().met_by.lower_bound(command);
  return next == served().met_by.begin() ? served().met_earlier : std::prev(next)->second;
}

// Commands that meet nothing new need no note.
void note_met(CommandId command, std::uint64_t place) {
  if (std::exchange(last_met, place) != place) served().met_by[command] = place;
}

Sight copy_of(Sight sight) {
  sight.snapshot = registered_copy(sight.snapshot);
  return sight;
}

Sight make_sight(const remote::Header& header) {
  const bool latest = header.seeing == remote::Seeing::latest;
  if (!header.moment)
    return {registered_copy(pg_call(latest ? GetLatestSnapshot : GetTransactionSnapshot))};
  if (latest) return latest_sight(*header.moment);
  const bool with_met = header.seeing == remote::Seeing::moment_and_met;
  const std::uint64_t met = with_met ? met_before(header.sees_below) : 0;
  std::optional<KnownSight>& known = served().known;
  if (known && known->met == met && known->moment.sees_the_same_as(*header.moment))
    return copy_of(known->sight);
  forget_known_sight();
  const Sight sight = sight_at(*header.moment, met);
  // Between the statements of READ COMMITTED it would hold VACUUM back for nothing.
  if (!with_met || sight.was_costly) known = {*header.moment, met, copy_of(sight)};
  return sight;
}

void post(Deed deed) {
  const Served* own = Transaction::find<Served>();
  if (own != nullptr && own->wrote) last_met = post_to_ledger(own->sender, own->last_moment, deed);
}

}  // namespace

Oid Exchange::role() const {
  if (header.role.empty()) return BOOTSTRAP_SUPERUSERID;
  return pg_call(get_role_oid, header.role.c_str(), /*missing_ok=*/false);
}

CommandId Exchange::writes_as() const {
  const CommandId id = translate(header.writes_as);
  served().highest_written = std::max(served().highest_written, id);
  return id;
}

const Sight& Exchange::sight() const {
  Sight& kept = served().snapshots[header.snapshot];
  if (kept.snapshot != nullptr && header.snapshot != remote::Handle::none) return kept;
  release(std::exchange(kept, {}));
  kept = make_sight(header);
  kept.snapshot->curcid = translate(header.sees_below);
  return kept;
}

void before_own_commands() {
  pg_call([] {
    while (GetCurrentCommandId(true) <= served().highest_written) CommandCounterIncrement();
    CommandCounterIncrement();
  });
}

void after_own_commands(const Exchange& exchange) {
  const CommandId next = exchange.header.writes_as + 1;
  served().offsets[next] = std::max(translate(next), GetCurrentCommandId(false) + 1) - next;
}

void release_snapshot(remote::Handle handle) {
  if (const auto found = served().snapshots.extract(handle)) release(found.mapped());
}

void release_snapshots() {
  const Served* own = Transaction::find<Served>();
  if (own == nullptr) return;
  while (!own->snapshots.empty()) release_snapshot(own->snapshots.begin()->first);
  forget_known_sight();
}

void begin_request(const remote::Header& header) {
  if (header.operation == remote::Operation::roles) return;
  hear_from(header.sender);
  if (header.access == Access::read) return;
  unfinished_request = header.sent_in;
  served().sender = header.sender;
  served().wrote |= header.access == Access::write;
  if (header.moment) served().last_moment = header.moment;
}

void end_request(const remote::Header& header) {
  if (header.access == Access::read) return;
  // A write that commits by itself is posted just after this.
  if (IsTransactionBlock() || !served().wrote) {
    // A transaction that only locks here has no commit here by which others would learn what it
    // met.
    const Deed deed = served().wrote ? Deed::none : Deed::locks;
    note_met(header.sent_in, post_to_ledger(header.sender, header.moment, deed));
  }
  unfinished_request.reset();
}

// At once, since by the next request there may be commits that are later than its snapshot.
void end_failed_request() {
  if (is_serving()) return;
  if (const auto command = std::exchange(unfinished_request, std::nullopt)) {
    note_met(*command, last_place_at_abort());
  }
}

void post_commit() { post(Deed::commits); }
void post_prepare() { post(Deed::prepares); }

}  // namespace cleave::extension
