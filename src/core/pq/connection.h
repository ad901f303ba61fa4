#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/session.h"
#include "core/pq/waiter.h"

struct pg_conn;

namespace cleave::pq {

// libpq's connection keywords and their values: host, port, dbname, user and so on.
using Address = std::map<std::string, std::string>;

// A libpq connection that never blocks except in its Waiter.
// A lost connection is an Error of class 08; any other Error carries the server's SQLSTATE.
class Connection final : public Session {
 public:
  explicit Connection(const Address& address, Waiter& waiter = plain_waiter());

  // Returns at once. Call established() whenever watch() is ready, until it is true.
  struct Unfinished {};
  Connection(const Address& address, Waiter& waiter, Unfinished tag);
  bool established();

  Rows query(const Sql& statement) override;

  // Starts a statement and returns while the server works on it.
  void send(const Sql& statement);
  // The same, with the bytes as the binary value of $1.
  void send(const Sql& statement, std::string_view parameter);
  // Whether a statement was sent and finish() has not been called since.
  bool busy() const { return busy_; }
  // Whether the server has answered the statement, waiting until the deadline for it.
  bool answered(Deadline deadline = {});
  // Waits for the statement's end. After one that starts a COPY, the copy calls below apply.
  Rows finish();

  // The next COPY message, valid until the next call; empty when none came by the deadline.
  // Throws when the server ends the stream.
  std::optional<std::string_view> read_copy_data(Deadline deadline);
  void write_copy_data(std::string_view message);

  // Notices are dropped unless a handler is set.
  void on_notice(std::function<void(std::string_view message)> handler);

  Watch watch() const;
  ProcessId backend() const;
  // For what libpq offers beyond this class.
  pg_conn* native() const { return handle_.get(); }

 private:
  struct Close {
    void operator()(pg_conn* handle) const;
    void operator()(char* buffer) const;
  };

  void flush();
  void receive();
  void wait(Deadline deadline, bool for_writing = false);
  [[noreturn]] void fail(SqlState state) const;

  std::unique_ptr<std::function<void(std::string_view)>> notice_handler_;
  std::unique_ptr<pg_conn, Close> handle_;
  std::unique_ptr<char, Close> copy_buffer_;
  Waiter* waiter_;
  bool busy_ = false;
  // Empty once established.
  std::optional<Deadline> connect_by_;
  bool connect_writes_ = true;
};

}  // namespace cleave::pq
