#include "extension/cluster/request/limits.h"

#include <array>
#include <bit>
#include <span>

#include "extension/cluster/node/protocol.h"
#include "extension/cluster/sameness/conventions.h"
#include "extension/pg/version.h"

namespace cleave::extension::remote {
namespace {

// All are numbers. Some versions lack some.
constexpr std::array kLimitNames{"default_statistics_target",
                                 "effective_io_concurrency",
                                 "gin_fuzzy_search_limit",
                                 "gin_pending_list_limit",
                                 "hash_mem_multiplier",
                                 "lock_timeout",
                                 "maintenance_io_concurrency",
                                 "maintenance_work_mem",
                                 "max_parallel_maintenance_workers",
                                 "max_parallel_workers",
                                 "max_parallel_workers_per_gather",
                                 "temp_file_limit",
                                 "vacuum_buffer_usage_limit",
                                 "vacuum_cost_delay",
                                 "vacuum_cost_limit",
                                 "vacuum_cost_page_dirty",
                                 "vacuum_cost_page_hit",
                                 "vacuum_cost_page_miss",
                                 "vacuum_failsafe_age",
                                 "vacuum_freeze_min_age",
                                 "vacuum_freeze_table_age",
                                 "vacuum_multixact_failsafe_age",
                                 "vacuum_multixact_freeze_min_age",
                                 "vacuum_multixact_freeze_table_age",
                                 "work_mem"};

// Reads the server's own record of a setting, because every request looks at each.
class Limit {
 public:
  explicit Limit(const config_generic* setting) : setting_(setting) {}

  const char* name() const { return setting_->name; }
  double value() const {
    return setting_->vartype == PGC_INT ? *reinterpret_cast<const config_int*>(setting_)->variable
                                        : *reinterpret_cast<const config_real*>(setting_)->variable;
  }

  bool has_default() const { return setting_->source <= PGC_S_DYNAMIC_DEFAULT; }
  bool is_the_sessions() const { return setting_->source > PGC_S_ARGV; }

  // On a worker, only requests use SET, and the client's options are cleave's.
  bool is_from_request() const { return setting_->source == PGC_S_SESSION; }
  bool is_configured() const {
    return setting_->reset_source > PGC_S_DYNAMIC_DEFAULT && setting_->reset_source < PGC_S_CLIENT;
  }

  void set(double value) const { assign(fmt::format("{}", value).c_str()); }
  void reset() const { assign(nullptr); }

 private:
  void assign(const char* text) const {
    pg_call(SetConfigOption, name(), text, PGC_SUSET, PGC_S_SESSION);
  }

  const config_generic* setting_;
};

// In the same order on every node.
const std::vector<Limit>& all_limits() {
  static const std::vector<Limit> limits = [] {
    int count = 0;
    config_generic** first = pg_call(all_settings, &count);
    const std::span settings(first, count);
    std::vector<Limit> found;
    for (const std::string_view name : kLimitNames) {
      const auto setting = std::ranges::find(settings, name, &config_generic::name);
      if (setting != settings.end()) found.emplace_back(*setting);
    }
    return found;
  }();
  return limits;
}

}  // namespace

std::string current_limits() {
  std::string out;
  std::uint8_t number = 0;
  for (const Limit& limit : all_limits()) {
    if (!limit.has_default()) {
      put(out, number);
      put(out, limit.is_the_sessions());
      put(out, std::bit_cast<std::uint64_t>(limit.value()));
    }
    ++number;
  }
  put_conventions(out);
  return out;
}

// Nothing is remembered, because a rollback takes back the settings of its requests.
void follow_limits(std::string_view limits) {
  ByteReader in(limits);
  char number = 0;
  for (const Limit& limit : all_limits()) {
    std::optional<double> wanted;
    if (in.rest().starts_with(number++)) {
      in.tag();
      const bool overrides = get<bool>(in);
      const auto value = std::bit_cast<double>(get<std::uint64_t>(in));
      if (overrides || !limit.is_configured()) wanted = value;
    }
    if (wanted && *wanted != limit.value()) limit.set(*wanted);
    if (!wanted && limit.is_from_request()) limit.reset();
  }
  follow_conventions(in);
}

Sql statement_for_limits() {
  std::vector<Sql> rows{sql("(NULL, NULL, false)")};
  for (const Limit& limit : all_limits()) {
    if (limit.has_default()) continue;
    rows.push_back(sql("({}, {}, {})", Text{limit.name()}, Text{fmt::format("{}", limit.value())},
                       limit.is_the_sessions()));
  }
  return sql(
      "SELECT set_config(name, value, false) FROM (VALUES {}) AS wanted (name, value, overrides)"
      " JOIN pg_settings USING (name) WHERE overrides OR source IN ('default', 'client'); {}",
      rows, statement_for_conventions());
}

}  // namespace cleave::extension::remote
