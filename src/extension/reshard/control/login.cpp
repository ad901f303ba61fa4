#include "extension/reshard/control/login.h"

#include <array>

#include "core/job/names.h"
#include "extension/pg/names.h"
#include "extension/pg/process/background.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/pg/version.h"

extern "C" {
#include "catalog/pg_authid.h"
#include "commands/dbcommands.h"
#include "libpq/crypt.h"
#include "mb/pg_wchar.h"
#include "postmaster/postmaster.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/varlena.h"
}

namespace cleave::extension {
namespace {

constexpr SqlState kLoginRefused{"28000"};

std::vector<std::string> split(const char* setting) {
  List* parts = NIL;
  pg_call([&] { SplitDirectoriesString(pstrdup(setting != nullptr ? setting : ""), ',', &parts); });
  const std::vector<char*> names = nodes_of<char>(parts);
  return {names.begin(), names.end()};
}

// The server's first socket directory, then its first network address.
std::vector<std::string> own_hosts() {
  std::vector<std::string> hosts = split(Unix_socket_directories);
  if (hosts.size() > 1) hosts.resize(1);
  // The server's working directory, which a process shares, is its data directory.
  if (!hosts.empty() && !hosts[0].starts_with('/') && !hosts[0].starts_with('@')) {
    hosts[0] = fmt::format("{}/{}", DataDir, hosts[0]);
  }
  if (const std::vector<std::string> addresses = split(ListenAddresses); !addresses.empty()) {
    const std::string& first = addresses.front();
    hosts.push_back(first == "*" || first == "0.0.0.0" || first == "::" ? "localhost" : first);
  }
  return hosts;
}

std::string random_password() {
  std::array<unsigned char, 24> bytes{};
  if (!pg_strong_random(bytes.data(), bytes.size())) {
    throw Error(sqlstate::kInternal, "could not generate a random password");
  }
  std::string password;
  for (const unsigned char byte : bytes) password += fmt::format("{:02x}", byte);
  return password;
}

void require_free_connection() {
  in_transaction([] {
    if (catalog_session().value<int>(sql("SELECT count(*) FROM pg_stat_activity"
                                         " WHERE backend_type = 'client backend'")) <
        MaxConnections) {
      return;
    }
    throw Error(sqlstate::kTooManyConnections, "the job needs a connection, and none is free")
        .with_hint("Close some, or raise max_connections.");
  });
}

}  // namespace

const pq::Address& SelfLogin::address() {
  if (address_) return *address_;
  std::string superuser;
  in_transaction([&] { superuser = role_name(BOOTSTRAP_SUPERUSERID); });
  address_ = try_as(superuser, "");
  if (address_) return *address_;

  require_free_connection();
  address_ = try_as(job::role_name(DatabaseId{MyDatabaseId}, job_), create_role());
  if (address_) return *address_;
  throw Error(kLoginRefused, "the job cannot connect to its own server")
      .with_detail("{}", last_failure_)
      .with_hint("Put the line \"local all {} peer\" first in pg_hba.conf, and reload.", superuser);
}

std::optional<pq::Address> SelfLogin::try_as(const std::string& user, const std::string& password) {
  std::vector<std::string> hosts;
  pq::Address address{{"port", std::to_string(PostPortNumber)},
                      {"user", user},
                      {"password", password},
                      {"client_encoding", GetDatabaseEncodingName()},
                      {"target_session_attrs", "any"},
                      // What could keep the session's first statement from running.
                      {"options", "-c statement_timeout=0 -c idle_session_timeout=0 -c role=none"}};
  if (kHasTransactionTimeout) address["options"] += " -c transaction_timeout=0";
  in_transaction([&] {
    hosts = own_hosts();
    address["dbname"] = pg_call(get_database_name, MyDatabaseId);
  });
  for (const std::string& host : hosts) {
    address["host"] = host;
    try {
      const pq::Connection probe(address, latch_waiter());
      return address;
    } catch (const Error& error) {
      if (error.state() != sqlstate::kCannotConnect) throw;
      last_failure_ = error.message();
    }
  }
  return std::nullopt;
}

// The statement is not logged, and holds only the password's verifier.
std::string SelfLogin::create_role() const {
  const std::string name = job::role_name(DatabaseId{MyDatabaseId}, job_);
  std::string password = random_password();
  in_transaction([&] {
    const Text verifier{
        pg_call(encrypt_password, PASSWORD_TYPE_SCRAM_SHA_256, name.c_str(), password.c_str())};
    // A role of this name that someone else made must not become a superuser.
    if (pg_call(get_role_oid, name.c_str(), true) == InvalidOid) {
      run_ddl(sql("CREATE ROLE {} SUPERUSER LOGIN", Identifier{name}));
    }
    run_ddl(sql("ALTER ROLE {} PASSWORD {}", Identifier{name}, verifier));
  });
  return password;
}

void SelfLogin::drop_role() {
  address_.reset();
  const std::string name = job::role_name(DatabaseId{MyDatabaseId}, job_);
  in_transaction([&] {
    const Oid role = pg_call(get_role_oid, name.c_str(), true);
    if (role != InvalidOid && pg_call(superuser_arg, role))
      run_ddl(sql("DROP ROLE {}", Identifier{name}));
  });
}

}  // namespace cleave::extension
