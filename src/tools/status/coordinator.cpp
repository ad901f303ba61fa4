#include "tools/status/coordinator.h"

#include <libpq-fe.h>

#include <algorithm>

namespace cleave::status {
namespace {

constexpr Milliseconds kViewTimeout{8000};
constexpr Milliseconds kBriefTimeout{1000};
constexpr Milliseconds kBriefLockTimeout{50};
// For the server's own timeout to be reported.
constexpr Milliseconds kGrace{2000};

}  // namespace

Coordinator::Coordinator(pq::Address address, pq::Waiter& waiter)
    : address_(std::move(address)), waiter_(&waiter) {
  address_.insert({"fallback_application_name", "cleave status"});
  address_["client_encoding"] = "UTF8";
  address_.erase("replication");
}

Rows Coordinator::query(const Sql& statement) { return run(statement, kViewTimeout, kViewTimeout); }

std::optional<Rows> Coordinator::try_briefly(const Sql& statement) {
  try {
    return run(statement, kBriefLockTimeout, kBriefTimeout);
  } catch (const Error&) {
    return std::nullopt;
  }
}

Rows Coordinator::run(const Sql& statement, Milliseconds for_locks, Milliseconds in_all) {
  give_up_at_ = after(in_all + kGrace);
  if (!connection_ || connection_->busy() || PQstatus(connection_->native()) != CONNECTION_OK) {
    connect();
  }
  // Local settings leave nothing behind in a pooler's session. The empty path qualifies every name.
  return connection_->query(
      sql("SET LOCAL lock_timeout = {}; SET LOCAL statement_timeout = {}; SET LOCAL jit = off;"
          "SET LOCAL search_path = ''; {}",
          for_locks.count(), in_all.count(), statement));
}

void Coordinator::connect() {
  pq::Waiter& bounded = *this;
  connection_.emplace(address_, bounded);
  host_ = PQhost(connection_->native());
  // Such a server would refuse to send a name that is not UTF-8.
  const char* encoding = PQparameterStatus(connection_->native(), "server_encoding");
  if (encoding != nullptr && std::string_view(encoding) == "SQL_ASCII") {
    connection_->execute(sql("SET client_encoding = 'SQL_ASCII'"));
  }
}

void Coordinator::wait(std::span<const pq::Watch> sockets, Deadline deadline) {
  if (Clock::now() >= give_up_at_) {
    throw Error(sqlstate::kConnectionFailure, "the server does not answer");
  }
  waiter_->wait(sockets, std::min(deadline, give_up_at_));
}

}  // namespace cleave::status
