#pragma once

#include <functional>
#include <list>
#include <optional>

#include "driver/run.h"

namespace cleave::driver {

// Connections that run independent statements side by side, as many as cleave.max_workers allows.
class Pool {
 public:
  using OnResult = std::function<void(const Rows&)>;

  // Returns whether it has dealt with the error.
  using OnError = std::function<bool(const Error&)>;

  explicit Pool(Run& run) : run_(&run) {}

  // Waits for a free connection and starts the statement there. Throws an earlier statement's
  // error.
  void start(const Sql& statement, OnResult on_result, OnError on_error = {});
  // Collects results until the deadline.
  void idle_until(Deadline deadline);
  // Waits for every statement.
  void finish();

 private:
  struct Member {
    pq::Connection connection;
    OnResult on_result{};
    OnError on_error{};

    bool busy() const { return connection.busy(); }
    void finish();
  };

  std::size_t collect();
  void wait(Deadline deadline);

  Run* run_;
  std::list<Member> members_;
};

}  // namespace cleave::driver
