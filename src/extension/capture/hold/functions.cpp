// The functions about replication slots and their holds.

#include "extension/capture/decode/holds.h"
#include "extension/capture/decode/last_output.h"
#include "extension/capture/hold/release.h"
#include "extension/capture/hold/spread_slots.h"
#include "extension/capture/hold/wal.h"
#include "extension/pg/function.h"
#include "extension/pg/process/background.h"
#include "extension/pg/spi.h"

extern "C" {
#include "utils/pg_lsn.h"
}

namespace cleave::extension {
namespace {

std::string slot_name(const Call& call) { return NameStr(*DatumGetName(call.datum(0))); }

// A hold outlasts the delivery that it waits for by a moment.
std::optional<Hold> lasting_hold_of(const std::string& slot) {
  constexpr std::chrono::seconds kMoment{1};
  const Deadline limit = after(kMoment);
  std::optional<Hold> hold = first_hold_of(slot);
  for (; hold && Clock::now() < limit; hold = first_hold_of(slot)) {
    latch_waiter().sleep_until(after(Milliseconds{10}));
  }
  return hold;
}

}  // namespace

CLEAVE_FUNCTION(cleave_spread_slot) {
  spread_slot(slot_name(call));
  return kVoid;
}

CLEAVE_FUNCTION(cleave_drop_slot) {
  drop_slot_everywhere(slot_name(call));
  return kVoid;
}

CLEAVE_FUNCTION(cleave_end_of_wal) { return LSNGetDatum(end_of_wal().value()); }

CLEAVE_FUNCTION(cleave_delivered_up_to) {
  return LSNGetDatum(
      delivered_up_to(ProcessId{call.int4(0)}, Lsn{DatumGetLSN(call.datum(1))}).value());
}

CLEAVE_FUNCTION(cleave_release_holds) {
  std::vector<std::int64_t> ids;
  for (const Datum id : call.array(0)) ids.push_back(DatumGetInt64(id));
  delete_holds(ids);
  return kVoid;
}

// A client that polls may read all nodes in turn, so it must not be kept waiting on one.
CLEAVE_FUNCTION(cleave_readable_up_to) {
  const std::optional<Hold> hold =
      call.is_null(0) ? std::nullopt : lasting_hold_of(slot_name(call));
  if (!hold || (!call.is_null(1) && Lsn{DatumGetLSN(call.datum(1))} <= hold->from)) {
    return call.is_null(1) ? call.return_null() : call.datum(1);
  }
  hold->announce(WARNING, slot_name(call));
  // The server would take the slot back to an earlier position.
  return LSNGetDatum(catalog_session()
                         .value<Lsn>(sql("SELECT greatest(max(confirmed_flush_lsn), {}) FROM "
                                         "pg_replication_slots WHERE slot_name = {}",
                                         hold->from, Text{slot_name(call)}))
                         .value());
}

}  // namespace cleave::extension
