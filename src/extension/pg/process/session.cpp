#include "extension/pg/process/session.h"

#include <array>
#include <span>

#include "extension/pg/scope.h"
#include "extension/pg/version.h"

extern "C" {
#include "replication/origin.h"
#include "replication/walsender.h"
#include "utils/guc.h"
}

namespace cleave::extension {
namespace {

struct Setting {
  const char* name;
  const char* value;
};

constexpr std::array kSettings{
    Setting{"statement_timeout", "0"},
    Setting{"lock_timeout", "0"},
    Setting{"idle_in_transaction_session_timeout", "0"},
    Setting{"idle_session_timeout", "0"},
    Setting{"wal_sender_timeout", "0"},
    Setting{"default_transaction_isolation", "read committed"},
    Setting{"default_transaction_read_only", "off"},
    Setting{"default_transaction_deferrable", "off"},
    Setting{"search_path", kSystemSearchPath},
    Setting{"standard_conforming_strings", "on"},
    Setting{"client_min_messages", "error"},
    Setting{"exit_on_error", "off"},
    Setting{"jit", "off"},
    Setting{"cleave.async_insert", "off"},
    // The statements say nothing to a reader, and a batch's parameter holds rows.
    Setting{"log_statement", "none"},
    Setting{"log_min_duration_statement", "-1"},
    Setting{"log_parameter_max_length", "0"},
    Setting{"log_parameter_max_length_on_error", "0"},
};

void set(const char* name, const char* value) {
  pg_call(SetConfigOption, name, value, PGC_SUSET, PGC_S_SESSION);
}

bool is_from_client(std::string_view name) {
  int count = 0;
  config_generic** first = pg_call(all_settings, &count);
  const std::span settings(first, count);
  return (*std::ranges::find(settings, name, &config_generic::name))->source == PGC_S_CLIENT;
}

}  // namespace

void configure_internal_session() {
  replorigin_session_origin = DoNotReplicateId;
  for (const Setting& setting : kSettings) set(setting.name, setting.value);
  // A job passes on its caller's limit as an option.
  if (!is_from_client("temp_file_limit")) set("temp_file_limit", "-1");
  if (kHasTransactionTimeout) set("transaction_timeout", "0");
  // The job process's own commits say how far the job is, and so flush all that came before them.
  set("synchronous_commit", is_background_process() ? "local" : "off");
  // Under a wildcard, the job's stream would pass for a synchronous standby.
  if (am_walsender) {
    pg_call(SetConfigOption, "synchronous_standby_names", "", PGC_SIGHUP, PGC_S_OVERRIDE);
  }
}

}  // namespace cleave::extension
