#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/base/session.h"
#include "core/job/fault_point.h"
#include "core/job/record.h"
#include "core/pq/connection.h"

namespace cleave::driver {

struct Settings {
  int max_workers;
  // Empty for no limit.
  std::optional<std::uint64_t> copy_bytes_per_second;
  Milliseconds cutover_lock_timeout;
  Milliseconds max_cutover_lock_timeout;
  double copy_fault_probability;
  bool verify_before_cutover;
  Milliseconds retry_timeout;
  std::uint64_t min_free_bytes;
};

// What users have asked of the running job. A request stays set.
struct Requests {
  bool cancel = false;
  bool cutover = false;
  // The later of pause and resume.
  std::optional<bool> pause{};
  // Someone waits for a verification that begins no earlier.
  std::optional<job::Moment> verify{};
};

// What the driver needs from the process that it runs in.
class Host : public pq::Waiter {
 public:
  // Runs each statement in a transaction of its own, with no connection that could fail.
  virtual Session& home() = 0;
  // Where a superuser logs in to the same database. May create a role, until drop_login().
  virtual pq::Address login() = 0;
  virtual void drop_login() = 0;
  virtual pq::Address login_to(NodeId worker) = 0;

  virtual Settings settings(const job::PinnedSettings& pinned) = 0;
  // What a user has given the job since the last call.
  virtual job::PinnedSettings take_new_settings() = 0;
  virtual Requests requests() = 0;
  virtual void reach(job::FaultPoint point) = 0;
  virtual void log(const std::string& message) = 0;
};

}  // namespace cleave::driver
