#include "core/pq/copy_in.h"

#include <libpq-fe.h>

namespace cleave::pq {
namespace {

constexpr std::size_t kMessageSize = std::size_t{64} << 10U;

Error lost() { return {sqlstate::kConnectionFailure, "the connection was lost during COPY"}; }

}  // namespace

CopyIn::CopyIn(Connection& connection, Waiter& waiter, const Sql& statement)
    : connection_(connection), waiter_(waiter) {
  connection_.execute(statement);
}

void CopyIn::write(std::string_view bytes) {
  while (buffer_.size() + bytes.size() >= kMessageSize) {
    const std::size_t room = kMessageSize - buffer_.size();
    buffer_ += bytes.substr(0, room);
    bytes.remove_prefix(room);
    connection_.write_copy_data(buffer_);
    buffer_.clear();
  }
  buffer_ += bytes;
}

void CopyIn::finish() {
  if (!buffer_.empty()) connection_.write_copy_data(buffer_);
  PGconn* native = connection_.native();
  if (PQputCopyEnd(native, nullptr) != 1) throw lost();
  for (int pending = PQflush(native); pending != 0; pending = PQflush(native)) {
    const Watch socket{PQsocket(native), /*for_writing=*/true};
    if (pending < 0) throw lost();
    waiter_.wait({&socket, 1}, kNever);
    if (PQconsumeInput(native) == 0) throw lost();
  }
  connection_.finish();
}

}  // namespace cleave::pq
