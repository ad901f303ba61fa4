#pragma once

// What a coordinator says of itself when it connects to a worker. A copy of it has the same
// catalog and asks for the same identity, so this is how the worker tells them apart.

#include "core/base/lsn.h"
#include "extension/pg/guard.h"

namespace cleave::extension {

// Not under "cleave.", for the same reason as pq::kIdentitySetting.
inline constexpr const char* kClaimSetting = "cleave_internal.coordinator";

// A failed connection has no SQLSTATE, so the coordinator knows a refusal by these words.
inline constexpr std::string_view kRefusal = "this worker follows another coordinator";
inline constexpr std::string_view kWentBack = "has been put back to an earlier state";
inline constexpr std::string_view kHowToTakeOver =
    "If it is to take over for good, run SELECT cleave.take_over() on it, in each database that "
    "has workers. If it has workers of its own, call cleave.update_node() with their addresses.";

struct Claim {
  // What the server knows of itself.
  enum class Standing : char { original = 'o', copy = 'c', standby = 's' };

  std::string cluster;
  // See seat.h. A standby gives its primary's seat.
  std::string seat;
  std::string run;
  // Where its WAL ended when this run began.
  Lsn start;
  // Admits a server with another seat: it names a restore point, or the run before pg_upgrade.
  std::string pass;
  Standing standing;

  std::string text() const;
  static Claim parse(std::string_view text);
};

}  // namespace cleave::extension
