#include "extension/cluster/node/address.h"

#include "core/base/version.h"
#include "core/pq/conninfo.h"
#include "core/pq/identity.h"
#include "extension/cluster/node/seat.h"
#include "extension/pg/names.h"
#include "extension/pg/tuple/portable.h"

extern "C" {
#include "catalog/pg_authid.h"
#include "mb/pg_wchar.h"
#include "utils/guc.h"
}

namespace cleave::extension {
namespace {

char* node_conninfo = nullptr;

// They outrank whatever the node's database and role have set.
constexpr const char* kSessionOptions =
    "-c role=none -c search_path=pg_catalog,pg_temp -c statement_timeout=0 -c lock_timeout=0"
    " -c idle_session_timeout=0 -c idle_in_transaction_session_timeout=0 -c exit_on_error=off"
    " -c client_connection_check_interval=1000 -c default_transaction_read_only=off"
    " -c default_transaction_isolation=read\\ committed -c default_transaction_deferrable=off"
    " -c transform_null_equals=off -c TimeZone=UTC -c bytea_output=hex -c row_security=on"
    " -c client_min_messages=warning -c log_parameter_max_length=0";

void add_configured_options(pq::Address& address) {
  const std::optional<pq::Address> options = pq::parse_options(node_conninfo);
  if (!options) {
    throw Error(sqlstate::kInvalidParameter, "cleave.node_conninfo is not a connection string")
        .with_hint("Write it as in 'user=postgres sslmode=require passfile=/etc/cleave.pgpass'.");
  }
  for (const auto& [keyword, value] : *options) address[keyword] = value;
}

}  // namespace

void define_address_settings() {
  pg_call(DefineCustomStringVariable, "cleave.node_conninfo",
          "libpq options, such as user, passfile and sslmode, for connections to workers.", nullptr,
          &node_conninfo, "", PGC_SIGHUP, GUC_SUPERUSER_ONLY | GUC_NO_SHOW_ALL, nullptr, nullptr,
          nullptr);
}

pq::Address address_of(const ClusterNode& server, const std::string& database,
                       const std::optional<Identity>& expected, const std::string& cluster) {
  pq::Address address{{"user", role_name(BOOTSTRAP_SUPERUSERID)},
                      // A server that vanishes while it works on a request is given up within ten
                      // seconds. tcp_user_timeout would cover requests that are on their way, but
                      // also end a session that waits for a lock with more requests unread.
                      {"keepalives_idle", "4"},
                      {"keepalives_interval", "2"},
                      {"keepalives_count", "3"}};
  add_configured_options(address);
  address.erase("hostaddr");
  address["dbname"] = database;
  address["host"] = server.host;
  address["port"] = std::to_string(server.port);
  // After a failover, the old server may come back as a standby, whose rows are behind.
  address["target_session_attrs"] = "primary";
  address["client_encoding"] = GetDatabaseEncodingName();
  address["options"] +=
      fmt::format(" {} -c cleave.coordinator_version={}", kSessionOptions, version());
  for (const PortableSetting& setting : kPortableSettings) {
    // A blank would end the option.
    std::string value = setting.value;
    std::erase(value, ' ');
    address["options"] += fmt::format(" -c {}={}", setting.name, value);
  }
  if (expected)
    address["options"] += fmt::format(" -c {}={}", pq::kIdentitySetting, expected->text());
  if (cluster.empty() || Unclaimed::is_in_force) return address;
  const Claim claim = claim_on(cluster, server.id);
  address["options"] += fmt::format(" -c {}={}", kClaimSetting, claim.text());
  if (claim.standing == Claim::Standing::standby) {
    address["options"] += " -c default_transaction_read_only=on";
  }
  return address;
}

}  // namespace cleave::extension
