#include "extension/reshard/control/settings.h"

#include <climits>

#include "core/shard/layout.h"
#include "extension/pg/spi.h"

extern "C" {
#include "utils/guc.h"
}

namespace cleave::extension {
namespace {

int shard_count = 32;
int max_workers = 2;
bool require_slots = true;
int max_copy_rate_kb = 0;
int cutover_lock_timeout_ms = 30;
int max_cutover_lock_timeout_ms = 500;
double copy_fault_probability = 0;
bool verify_before_cutover = false;
int retry_timeout_ms = 300'000;
int min_free_space_mb = 256;

void define(const char* name, const char* description, int& value, int least, int most,
            int unit = 0, GucContext context = PGC_USERSET) {
  pg_call(DefineCustomIntVariable, name, description, nullptr, &value, value, least, most, context,
          unit, nullptr, nullptr, nullptr);
}

}  // namespace

void define_settings() {
  pg_call(DefineCustomBoolVariable, "cleave.require_slots",
          "Keeps a published table's shards off nodes that no subscriber reads.", nullptr,
          &require_slots, require_slots, PGC_USERSET, 0, nullptr, nullptr, nullptr);
  define("cleave.shard_count", "The number of shards of a newly distributed table.", shard_count, 1,
         kMaxShards);
  define("cleave.max_workers", "How many connections of a job copy rows or build indexes at once.",
         max_workers, 1, 64);
  define("cleave.max_copy_rate", "How much a job copies per second; 0 is no limit.",
         max_copy_rate_kb, 0, INT_MAX, GUC_UNIT_KB);
  define("cleave.cutover_lock_timeout",
         "How long a cutover waits for its locks before it lets go and tries again.",
         cutover_lock_timeout_ms, 1, INT_MAX, GUC_UNIT_MS);
  define("cleave.max_cutover_lock_timeout",
         "How far that wait grows when overlapping transactions defeat try after try.",
         max_cutover_lock_timeout_ms, 1, INT_MAX, GUC_UNIT_MS, PGC_SIGHUP);
  define("cleave.retry_timeout", "How long a job that gets no further tries again before it fails.",
         retry_timeout_ms, 0, INT_MAX, GUC_UNIT_MS, PGC_SIGHUP);
  define("cleave.min_free_space", "A job fails rather than leave a node less disk space than this.",
         min_free_space_mb, 0, INT_MAX, GUC_UNIT_MB, PGC_SIGHUP);
  pg_call(DefineCustomBoolVariable, "cleave.verify_before_cutover",
          "Lets a job cut over only if its new shards are found equal to their sources.", nullptr,
          &verify_before_cutover, verify_before_cutover, PGC_USERSET, 0, nullptr, nullptr, nullptr);
  pg_call(DefineCustomRealVariable, "cleave.copy_fault_probability",
          "Makes this share of a job's chunks fail before their commit, as a test.", nullptr,
          &copy_fault_probability, 0.0, 0.0, 1.0, PGC_USERSET, 0, nullptr, nullptr, nullptr);
}

int default_shard_count() { return shard_count; }

bool slots_are_required() { return require_slots; }

job::PinnedSettings session_settings() {
  const auto own = catalog_session().values<std::string>(
      sql("SELECT name FROM pg_settings WHERE name LIKE 'cleave.%'"
          " AND source IN ('session', 'client', 'user', 'database user')"));
  const auto pin = [&](const char* name, auto value) {
    return std::ranges::count(own, name) != 0 ? std::optional{value} : std::nullopt;
  };
  return {pin("cleave.max_workers", max_workers), pin("cleave.max_copy_rate", max_copy_rate_kb),
          pin("cleave.cutover_lock_timeout", cutover_lock_timeout_ms),
          pin("cleave.copy_fault_probability", copy_fault_probability),
          pin("cleave.verify_before_cutover", verify_before_cutover)};
}

driver::Settings job_settings(const job::PinnedSettings& pinned) {
  const std::uint64_t rate_kb = pinned.max_copy_rate_kb.value_or(max_copy_rate_kb);
  return {pinned.max_workers.value_or(max_workers),
          rate_kb != 0 ? std::optional{rate_kb * 1024} : std::nullopt,
          Milliseconds{pinned.cutover_lock_timeout_ms.value_or(cutover_lock_timeout_ms)},
          Milliseconds{max_cutover_lock_timeout_ms},
          pinned.copy_fault_probability.value_or(copy_fault_probability),
          pinned.verify_before_cutover.value_or(verify_before_cutover),
          Milliseconds{retry_timeout_ms},
          static_cast<std::uint64_t>(min_free_space_mb) << 20U};
}

}  // namespace cleave::extension
