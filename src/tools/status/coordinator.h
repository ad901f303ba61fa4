#pragma once

#include <optional>

#include "core/pq/connection.h"

namespace cleave::status {

// A session that gives up on a server that has gone silent, and connects anew for the next query.
class Coordinator final : public Session, private pq::Waiter {
 public:
  Coordinator(pq::Address address, pq::Waiter& waiter);
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;

  Rows query(const Sql& statement) override;
  // With short timeouts, for a statement that may meet a lock or a silent worker. Empty on failure.
  std::optional<Rows> try_briefly(const Sql& statement);

  const pq::Address& address() const { return address_; }
  // As libpq has chosen it. Known after the first query.
  const std::string& host() const { return host_; }

 private:
  Rows run(const Sql& statement, Milliseconds for_locks, Milliseconds in_all);
  void connect();
  void wait(std::span<const pq::Watch> sockets, Deadline deadline) override;

  pq::Address address_;
  pq::Waiter* waiter_;
  std::string host_;
  Deadline give_up_at_;
  std::optional<pq::Connection> connection_;
};

}  // namespace cleave::status
