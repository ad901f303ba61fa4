#include "extension/cluster/history/client.h"

#include <libpq-fe.h>

#include <array>
#include <thread>

namespace cleave::test::history {
namespace {

// Longer than any fault lasts.
constexpr Milliseconds kStuck{30'000};
constexpr Milliseconds kReconnectPause{20};

bool is_to_be_retried(SqlState state) {
  return state.in_class_of(sqlstate::kSerializationFailure) ||
         state.in_class_of(sqlstate::kConnectionFailure) || state.in_class_of(sqlstate::kCancelled);
}

}  // namespace

Client::Client(pq::Address address, Level level, unsigned seed, Record& record)
    : address_(std::move(address)), level_(level), random_(seed), record_(&record) {
  constexpr std::array kNames{R"(read\ committed)", R"(repeatable\ read)", "serializable"};
  address_["target_session_attrs"] = "primary";
  address_["options"] = fmt::format("-c default_transaction_isolation={} -c statement_timeout={}",
                                    kNames.at(static_cast<int>(level)), kStuck.count());
}

Fate Client::in_block(const std::function<void(Session&)>& body) { return attempt(body, true); }

Fate Client::alone(const std::function<void(Session&)>& body) { return attempt(body, false); }

void Client::prepare_session() {
  if (!connection_) connection_.emplace(address_);
  if (PQtransactionStatus(connection_->native()) != PQTRANS_IDLE) {
    connection_->execute(sql("ROLLBACK"));
  }
  if (impatient_) connection_->execute(sql("RESET statement_timeout"));
  impatient_ = below(12) == 0;
  if (impatient_) connection_->execute(sql("SET statement_timeout = {}", 1 + below(8)));
}

Fate Client::attempt(const std::function<void(Session&)>& body, bool block) {
  bool may_commit = false;
  const Deadline stuck = after(kStuck);
  try {
    prepare_session();
    if (block) connection_->execute(sql("BEGIN"));
    may_commit = !block;
    body(*connection_);
    may_commit = true;
    if (block) connection_->execute(sql("COMMIT"));
  } catch (const Error& error) {
    if (Clock::now() >= stuck) report("stuck", error.message());
    if (!is_to_be_retried(error.state())) {
      report(fmt::format("error {}", error.state().text()), error.message() + " " + error.detail());
    }
    if (connection_ && PQstatus(connection_->native()) == CONNECTION_OK) {
      note_ending(std::string{error.state().text()});
      return Fate::failed;
    }
    connection_.reset();
    std::this_thread::sleep_for(kReconnectPause);
    if (!may_commit) return Fate::failed;
    note_ending("unknown");
    return Fate::unknown;
  }
  note_ending("committed");
  ++record_->commits;
  return Fate::committed;
}

void Client::note_ending(const std::string& ending) const {
  const std::scoped_lock lock(record_->mutex);
  ++record_->endings[ending];
}

void Client::report(std::string kind, std::string evidence) const {
  const std::scoped_lock lock(record_->mutex);
  record_->anomalies.push_back({std::move(kind), std::move(evidence)});
}

}  // namespace cleave::test::history
