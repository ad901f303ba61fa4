#pragma once

#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "core/pq/waiter.h"

namespace cleave::program {

// Threads that end together: once one ends, or the crew is destroyed, their waiter throws
// Stopped.
class Crew final : private pq::Waiter {
 public:
  Crew();
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() override;

  void start(std::function<void(pq::Waiter&)> work);
  // Whether a thread has returned, waiting until the deadline. Rethrows the first failure.
  bool one_returned(pq::Waiter& waiter, Deadline deadline);

 private:
  void wait(std::span<const pq::Watch> sockets, Deadline deadline) override;

  // Readable for good once any thread has ended.
  int ended_;
  std::mutex mutex_;
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;
};

}  // namespace cleave::program
