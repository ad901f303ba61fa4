#pragma once

#include <functional>
#include <list>
#include <optional>

#include "move/run.h"

namespace cleave::move {

// Connections that run independent statements side by side, as many as cleave.max_workers allows.
class Crew {
 public:
  using OnResult = std::function<void(const Rows&)>;

  Crew(Run& run, OnResult on_result) : run_(&run), on_result_(std::move(on_result)) {}

  // Waits for a free worker and starts the statement there. Throws an earlier statement's error.
  void start(const Sql& statement);
  // Collects results until the deadline.
  void idle_until(Deadline deadline);
  // Waits for every statement.
  void finish();

 private:
  std::size_t collect();
  void wait(Deadline deadline);

  Run* run_;
  OnResult on_result_;
  std::list<pq::Connection> workers_;
};

}  // namespace cleave::move
