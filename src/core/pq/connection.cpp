#include "core/pq/connection.h"

#include <libpq-fe.h>

#include <vector>

#include "core/pq/dial.h"

namespace cleave::pq {
namespace {

using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;
using NoticeHandler = std::function<void(std::string_view)>;

std::string_view trimmed(std::string_view message) {
  return message.substr(0, message.find_last_not_of('\n') + 1);
}

std::string_view field(const PGresult* result, int code) {
  const char* text = PQresultErrorField(result, code);
  return text != nullptr ? text : "";
}

Error error_of(const PGresult* result) {
  const std::string_view state = field(result, PG_DIAG_SQLSTATE);
  // Only errors that libpq makes up itself, on losing the server, have no SQLSTATE.
  if (state.empty()) {
    return {sqlstate::kConnectionFailure, "{}", trimmed(PQresultErrorMessage(result))};
  }
  return Error(SqlState{state}, "{}", field(result, PG_DIAG_MESSAGE_PRIMARY))
      .with_detail("{}", field(result, PG_DIAG_MESSAGE_DETAIL))
      .with_hint("{}", field(result, PG_DIAG_MESSAGE_HINT));
}

Rows rows_of(const PGresult* result) {
  Rows rows;
  for (int row = 0; row < PQntuples(result); ++row) {
    std::vector<Row::Field> fields(PQnfields(result));
    for (int column = 0; column < PQnfields(result); ++column) {
      if (PQgetisnull(result, row, column) != 0) continue;
      fields[column].emplace(PQgetvalue(result, row, column), PQgetlength(result, row, column));
    }
    rows.emplace_back(std::move(fields));
  }
  return rows;
}

void deliver_notice(void* handler, const PGresult* notice) {
  const NoticeHandler& call = *static_cast<NoticeHandler*>(handler);
  if (call) call(field(notice, PG_DIAG_MESSAGE_PRIMARY));
}

}  // namespace

void Connection::Close::operator()(pg_conn* handle) const { PQfinish(handle); }
void Connection::Close::operator()(char* buffer) const { PQfreemem(buffer); }

Connection::Connection(const Address& address, Waiter& waiter)
    : Connection(address, waiter, Unfinished{}) {
  while (!established()) wait(*connect_by_, connect_writes_);
}

Connection::Connection(const Address& address, Waiter& waiter, Unfinished /*tag*/)
    : notice_handler_(std::make_unique<NoticeHandler>()),
      handle_(start_connecting(address)),
      waiter_(&waiter) {
  if (PQstatus(native()) == CONNECTION_BAD) fail(sqlstate::kCannotConnect);
  connect_by_ = host_deadline(native());
  PQsetNoticeReceiver(native(), deliver_notice, notice_handler_.get());
}

bool Connection::established() {
  // libpq takes being polled as proof that the socket is ready.
  while (connect_by_ && is_ready(watch())) {
    const std::string tried = place_of(native());
    const PostgresPollingStatusType step = PQconnectPoll(native());
    if (step == PGRES_POLLING_FAILED) fail(sqlstate::kCannotConnect);
    connect_writes_ = step == PGRES_POLLING_WRITING;
    if (place_of(native()) != tried) connect_by_ = host_deadline(native());
    if (step != PGRES_POLLING_OK) continue;
    connect_by_.reset();
    PQsetnonblocking(native(), 1);
  }
  if (connect_by_ && Clock::now() >= *connect_by_) {
    const std::optional<Address> others = other_hosts(native());
    if (!others) {
      throw Error(sqlstate::kCannotConnect, "connection to server at {} timed out",
                  place_of(native()));
    }
    *this = Connection(*others, *waiter_, Unfinished{});
  }
  return !connect_by_;
}

Rows Connection::query(const Sql& statement) {
  send(statement);
  return finish();
}

void Connection::send(const Sql& statement) {
  if (PQsendQuery(native(), statement.text().c_str()) == 0) fail(sqlstate::kConnectionFailure);
  busy_ = true;
  flush();
}

void Connection::send(const Sql& statement, std::string_view parameter) {
  const char* value = parameter.empty() ? "" : parameter.data();
  const int length = static_cast<int>(parameter.size());
  const int binary = 1;
  if (PQsendQueryParams(native(), statement.text().c_str(), 1, nullptr, &value, &length, &binary,
                        0) == 0) {
    fail(sqlstate::kConnectionFailure);
  }
  busy_ = true;
  flush();
}

bool Connection::answered(Deadline deadline) {
  while (PQisBusy(native()) != 0) {
    // After a failure libpq has an error result ready, with the server's last words if any came.
    if (PQconsumeInput(native()) == 0 || PQisBusy(native()) == 0) break;
    if (Clock::now() >= deadline) return false;
    wait(deadline);
  }
  return true;
}

Rows Connection::finish() {
  Rows rows;
  std::optional<Error> failure;
  while (answered(kNever)) {
    const Result result(PQgetResult(native()), PQclear);
    if (!result) break;
    const ExecStatusType status = PQresultStatus(result.get());
    if (status == PGRES_COPY_BOTH || status == PGRES_COPY_IN || status == PGRES_COPY_OUT) break;
    if (status != PGRES_FATAL_ERROR) {
      rows = rows_of(result.get());
    } else if (!failure) {
      failure = error_of(result.get());
    }
  }
  busy_ = false;
  if (failure) throw Error(*std::move(failure));
  return rows;
}

std::optional<std::string_view> Connection::read_copy_data(Deadline deadline) {
  for (bool received = false;; received = true) {
    char* buffer = nullptr;
    const int length = PQgetCopyData(native(), &buffer, /*async=*/1);
    copy_buffer_.reset(buffer);
    if (length > 0) return std::string_view(buffer, length);
    if (length < 0) {
      finish();
      throw Error(sqlstate::kConnectionFailure, "the server ended the stream");
    }
    if (received) {
      if (Clock::now() >= deadline) return std::nullopt;
      wait(deadline);
    }
    receive();
  }
}

void Connection::write_copy_data(std::string_view message) {
  if (PQputCopyData(native(), message.data(), static_cast<int>(message.size())) != 1) {
    fail(sqlstate::kConnectionFailure);
  }
  flush();
}

void Connection::on_notice(NoticeHandler handler) { *notice_handler_ = std::move(handler); }

Watch Connection::watch() const { return {PQsocket(native()), connect_writes_}; }

ProcessId Connection::backend() const { return ProcessId{PQbackendPID(native())}; }

void Connection::flush() {
  for (int pending = PQflush(native()); pending != 0; pending = PQflush(native())) {
    if (pending < 0) fail(sqlstate::kConnectionFailure);
    wait(kNever, /*for_writing=*/true);
    receive();
  }
}

void Connection::receive() {
  if (PQconsumeInput(native()) == 0) fail(sqlstate::kConnectionFailure);
}

void Connection::wait(Deadline deadline, bool for_writing) {
  const Watch socket{PQsocket(native()), for_writing};
  waiter_->wait({&socket, 1}, deadline);
}

void Connection::fail(SqlState state) const {
  throw Error(state, "{}", trimmed(PQerrorMessage(native())));
}

}  // namespace cleave::pq
