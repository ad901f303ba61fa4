#include "extension/cluster/node/link.h"

#include <libpq-fe.h>

#include "core/pq/cancel.h"
#include "extension/cluster/node/remote_error.h"
#include "extension/pg/interrupts.h"

namespace cleave::extension {
namespace {

// An abort cannot be interrupted, so it waits no longer than these for a worker that is frozen.
constexpr Milliseconds kCancelTimeout{1000};
constexpr Milliseconds kFarewell{100};

}  // namespace

struct Reply::State {
  // The last statement's, or the first that failed.
  std::unique_ptr<PGresult, decltype(&PQclear)> result{nullptr, PQclear};
  // How many of its statements have not succeeded.
  int outstanding = 0;
  std::optional<std::string> supplied;
  bool complete = false;
  bool forgiven = false;

  bool failed() const { return PQresultStatus(result.get()) == PGRES_FATAL_ERROR; }
  bool fails_later_ones() const { return failed() && !forgiven; }
  std::string_view field(int code) const {
    const char* text = PQresultErrorField(result.get(), code);
    return text != nullptr ? text : "";
  }
};

void Reply::supply(std::string bytes) const { state_->supplied = std::move(bytes); }

bool Reply::has_succeeded() const {
  return state_->supplied || (state_->complete && !state_->failed());
}

// A request outside a transaction block commits after its result. An error there is the commit's,
// but the session may also end after it.
bool Reply::is_refused() const {
  const std::string_view severity = state_->field(PG_DIAG_SEVERITY_NONLOCALIZED);
  if (state_->field(PG_DIAG_SQLSTATE).empty() || severity == "PANIC") return false;
  return state_->outstanding > 0 || (severity == "ERROR" && !has_failed_with(sqlstate::kCancelled));
}

bool Reply::has_failed_with(SqlState state) const {
  return state_->field(PG_DIAG_SQLSTATE) == state.text();
}

std::string_view Reply::bytes() const {
  if (state_->supplied) return *state_->supplied;
  if (!state_->complete) link_->await(*state_);
  const PGresult* result = state_->result.get();
  if (state_->failed()) raise_remote_error(link_->node(), result);
  if (PQntuples(result) == 0) return {};
  return {PQgetvalue(result, 0, 0), static_cast<std::size_t>(PQgetlength(result, 0, 0))};
}

Link::Link(ClusterNode node)
    : node_(std::move(node)), connection_(connect_to(node_, fmt::format("cleave {}", MyProcPid))) {
  // A worker of another release gives none, and refuses every request with a better error.
  ticket_ = connection_->value<std::int64_t>(
      sql("PREPARE serve (bytea) AS SELECT cleave_internal.serve($1);"
          " SELECT coalesce(nullif(encode(cleave_internal.serve('hello'), 'escape'), ''), '0')"));
  PQenterPipelineMode(connection_->native());
}

bool Link::is_alive() {
  // A last message and the end of the stream may take two reads.
  for (int read = 0; connection_ && read < 2 && pq::is_ready(connection_->watch()); ++read) {
    if (PQconsumeInput(connection_->native()) == 0) close();
  }
  return connection_.has_value();
}

void Link::prefix(const Sql& statement) {
  if (!connection_ || PQsendQueryParams(connection_->native(), statement.text().c_str(), 0, nullptr,
                                        nullptr, nullptr, nullptr, 0) == 0) {
    lose();
  }
  ++prefixed_;
}

Reply Link::send(const Sql& statement) {
  prefix(statement);
  return finish_request(1);
}

Reply Link::call(std::string_view request) {
  if (!connection_) lose();
  const char* value = request.data();
  const int length = static_cast<int>(request.size());
  const int binary = 1;
  ++prefixed_;
  return finish_request(
      PQsendQueryPrepared(connection_->native(), "serve", 1, &value, &length, &binary, binary));
}

// What the socket does not take at once is sent while an answer is awaited.
Reply Link::finish_request(int sent) {
  if (sent == 0 || PQpipelineSync(connection_->native()) == 0) lose();
  waiting_.emplace_back(std::make_shared<Reply::State>())->outstanding =
      std::exchange(prefixed_, 0);
  return {*this, waiting_.back()};
}

// Completes the oldest reply, unless the deadline comes first.
bool Link::receive_one(Deadline deadline, pq::Waiter& waiter) {
  PGconn* connection = connection_->native();
  Reply::State& state = *waiting_.front();
  while (!state.complete) {
    if (PQstatus(connection) == CONNECTION_BAD) lose();
    if (PQisBusy(connection) != 0) {
      if (Clock::now() >= deadline) return false;
      const int unsent = PQflush(connection);
      if (unsent < 0) lose();
      // A flush may have read the answer.
      if (PQisBusy(connection) == 0) continue;
      const pq::Watch socket{PQsocket(connection), unsent > 0};
      waiter.wait({&socket, 1}, deadline);
      if (PQconsumeInput(connection) == 0) lose();
    } else if (PGresult* result = PQgetResult(connection)) {
      state.complete = PQresultStatus(result) == PGRES_PIPELINE_SYNC;
      if (state.complete || (state.result && state.failed())) {
        PQclear(result);
      } else {
        state.result.reset(result);
        if (!state.failed()) --state.outstanding;
      }
    }
  }
  waiting_.pop_front();
  return true;
}

void Link::await(const Reply::State& state) {
  while (!state.complete) {
    if (!connection_ || waiting_.empty()) lose();
    const std::shared_ptr<Reply::State> oldest = waiting_.front();
    NodeWait wait(answer_);
    receive_one(kNever, wait);
    if (oldest->fails_later_ones()) raise_remote_error(node_, oldest->result.get());
  }
}

void Link::settle() {
  if (is_busy()) await(*std::shared_ptr{waiting_.back()});
}

void Link::settle_until_interrupted() {
  NodeWait wait(answer_);
  UntilInterrupted waiter(wait);
  while (is_busy()) receive_one(kNever, waiter);
}

bool Link::settle_quietly(Deadline deadline, pq::Waiter& waiter) {
  bool clean = true;
  try {
    while (connection_ && is_busy()) {
      const std::shared_ptr<Reply::State> oldest = waiting_.front();
      if (!receive_one(deadline, waiter)) return false;
      clean = clean && !oldest->fails_later_ones();
    }
  } catch (const Error&) {
    return false;
  }
  return clean && connection_;
}

void Link::forgive() {
  for (const std::shared_ptr<Reply::State>& state : waiting_) state->forgiven = true;
}

void Link::cancel() {
  if (connection_ && !pq::cancel(*connection_, after(kCancelTimeout))) close();
}

void Link::abandon() {
  if (connection_) pq::cancel(*connection_, after(kFarewell));
  close();
}

void Link::close() {
  answer_ = {};
  connection_.reset();
  waiting_.clear();
}

void Link::lose() {
  std::string cause = connection_ ? PQerrorMessage(connection_->native()) : "";
  cause.erase(cause.find_last_not_of('\n') + 1);
  close();
  throw Error(sqlstate::kConnectionFailure, "lost the connection to {}", node_.title())
      .with_detail("{}", cause);
}

}  // namespace cleave::extension
