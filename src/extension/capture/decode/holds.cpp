#include "extension/capture/decode/holds.h"

#include "core/base/clock.h"
#include "extension/capture/decode/dropped_catalog.h"
#include "extension/capture/decode/keepalive.h"
#include "extension/catalog/lookup.h"
#include "extension/catalog/scan.h"
#include "extension/pg/scope.h"

extern "C" {
#include "replication/slot.h"
#include "replication/walsender.h"
#include "storage/latch.h"
#include "utils/pg_lsn.h"
#include "utils/pidfile.h"
#include "utils/wait_event.h"
}

namespace cleave::extension {
namespace {

constexpr Milliseconds kPoll{20};
constexpr std::chrono::seconds kUsualWait{2};
constexpr std::chrono::minutes kReminder{5};
constexpr const char* kWayOut =
    "Let that slot's client catch up, or drop the slot if it is no longer used.";

std::string_view own_slot() { return NameStr(MyReplicationSlot->data.name); }

// A shutdown waits for WAL senders to send everything, and tells them so by a flag of their own.
bool server_is_stopping() {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen("postmaster.pid", "re"), std::fclose);
  std::array<char, MAXPGPATH> line{};
  for (int number = 1; number <= LOCK_FILE_LINE_PM_STATUS; ++number) {
    if (!file || std::fgets(line.data(), line.size(), file.get()) == nullptr) return false;
  }
  return std::string_view{line.data()}.starts_with(PM_STATUS_STOPPING);
}

std::string describe(const Hold& hold, std::string_view slot) {
  return fmt::format(R"(slot "{}" waits for slot "{}" on node {})", slot, hold.awaited_slot,
                     hold.awaited_node.value());
}

}  // namespace

void Hold::announce(int level, std::string_view slot) const {
  report(level, describe(*this, slot),
         fmt::format("What follows {} here must come after changes that it has yet to deliver.",
                     from.text()),
         kWayOut);
}

// A decoder can reach a transaction's commit record before any snapshot sees its holds.
std::optional<Hold> first_hold_of(std::string_view slot) {
  const NodeId here = this_node();
  std::optional<Hold> first;
  scan_catalog_uncommitted(CatalogTable::hold, [&](const CatalogRow& row) {
    const Lsn from{DatumGetLSN(*row[3])};
    if (NodeId{DatumGetInt32(*row[1])} != here || slot != NameStr(*DatumGetName(*row[2])) ||
        (first && first->from <= from))
      return;
    first = {from, NodeId{DatumGetInt32(*row[4])}, NameStr(*DatumGetName(*row[5]))};
  });
  return first;
}

void HoldGate::pass(LogicalDecodingContext* context, const ReorderBufferTXN* transaction) {
  // A transaction that makes a hold on itself invalidates no cache before it begins.
  if (rbtxn_has_catalog_changes(transaction) || catalog_version() != seen_version_ ||
      is_closed(context)) {
    look();
  }
  if (is_closed(context)) wait(context);
}

bool HoldGate::is_closed(const LogicalDecodingContext* context) const {
  return first_ && Lsn{context->reader->ReadRecPtr} >= first_->from;
}

void HoldGate::look() {
  const Arena arena;
  const AllocateIn in_arena(arena);
  seen_version_ = catalog_version();
  first_ =
      extension_installed() && !catalog_dropped_since() ? first_hold_of(own_slot()) : std::nullopt;
}

void HoldGate::wait(LogicalDecodingContext* context) {
  for (Deadline speak_at = after(kUsualWait); is_closed(context); look()) {
    if (Clock::now() >= speak_at) {
      // Such a client may be the one that has to read the other slot.
      if (!streams_to_client()) {
        throw Error(sqlstate::kSerializationFailure, "{}", describe(*first_, own_slot()))
            .with_hint("Read from the slot again. No change is lost.");
      }
      first_->announce(LOG, own_slot());
      speak_at = after(kReminder);
    }
    if (server_is_stopping()) {
      throw Error(sqlstate::kAdminShutdown, "the server is shutting down")
          .with_detail("The {}.", describe(*first_, own_slot()));
    }
    keep_alive_while_waiting(context);
    pg_call([] {
      ResetLatch(MyLatch);
      CHECK_FOR_INTERRUPTS();
      WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, kPoll.count(),
                PG_WAIT_EXTENSION);
    });
  }
}

}  // namespace cleave::extension
