#include "extension/queue/pressure.h"

#include <atomic>
#include <climits>

#include "extension/pg/names.h"
#include "extension/pg/process/background.h"
#include "extension/pg/shared.h"
#include "extension/queue/store.h"

extern "C" {
#include "utils/guc.h"
}

namespace cleave::extension {
namespace {

constexpr Milliseconds kPoll{20};

// An insert that is rejected rolls back, so no table could count it.
struct Counters {
  std::atomic<std::int64_t> delayed;
  std::atomic<std::int64_t> rejected;
  std::atomic<std::int64_t> delayed_microseconds;
};

const Shared<Counters> counters{"cleave inserts"};

// The server has no integer setting beyond 2 GB.
double bytes_to_delay = 0;
double bytes_to_throw = 0;
int max_delay_seconds = 60;

bool exceeds(std::int64_t pending, double limit) {
  return limit > 0 && static_cast<double>(pending) > limit;
}

Error rejection(Oid table, std::int64_t pending, const char* setting, double limit) {
  ++counters->rejected;
  return Error(sqlstate::kLimitExceeded,
               "the insert queue of \"{}\" is too long: {} bytes are pending, and {} is {:.0f}",
               relation_name(table), pending, setting, limit)
      .with_hint("cleave.distribution_queue shows what holds it up.");
}

}  // namespace

void define_back_pressure() {
  const auto define_limit = [](const char* name, const char* description, double& value) {
    pg_call(DefineCustomRealVariable, name, description, nullptr, &value, 0.0, 0.0, 1e18, PGC_SUSET,
            GUC_UNIT_BYTE, nullptr, nullptr, nullptr);
  };
  define_limit("cleave.bytes_to_delay_insert",
               "Above this much in a table's queue, an insert waits; 0 is no limit.",
               bytes_to_delay);
  define_limit("cleave.bytes_to_throw_insert",
               "Above this much in a table's queue, an insert fails; 0 is no limit.",
               bytes_to_throw);
  pg_call(DefineCustomIntVariable, "cleave.max_delay_to_insert",
          "How long an insert waits for the queue to shrink before it fails.", nullptr,
          &max_delay_seconds, max_delay_seconds, 0, INT_MAX, PGC_SUSET, GUC_UNIT_S, nullptr,
          nullptr, nullptr);
}

void wait_for_room(Oid table, std::int64_t own_bytes) {
  if (bytes_to_delay == 0 && bytes_to_throw == 0) return;
  std::int64_t pending = pending_bytes(table);
  if (exceeds(pending, bytes_to_throw))
    throw rejection(table, pending, "cleave.bytes_to_throw_insert", bytes_to_throw);
  if (!exceeds(pending - own_bytes, bytes_to_delay)) return;
  ++counters->delayed;
  const Deadline limit = after(std::chrono::seconds{max_delay_seconds});
  for (Deadline since = Clock::now(); exceeds(pending - own_bytes, bytes_to_delay);
       pending = pending_bytes(table)) {
    if (since >= limit)
      throw rejection(table, pending, "cleave.bytes_to_delay_insert", bytes_to_delay);
    latch_waiter().sleep_until(std::min(limit, after(kPoll)));
    const Deadline before = std::exchange(since, Clock::now());
    counters->delayed_microseconds +=
        std::chrono::ceil<std::chrono::microseconds>(since - before).count();
  }
}

Row insert_statistics() {
  return Row({std::to_string(counters->delayed), std::to_string(counters->rejected),
              std::to_string(counters->delayed_microseconds / 1000)});
}

}  // namespace cleave::extension
