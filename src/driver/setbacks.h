#pragma once

#include <optional>

#include "core/base/clock.h"
#include "core/base/transient.h"

namespace cleave::driver {

// Tells the faults that pass from those that last.
class Setbacks {
 public:
  enum class Response : std::uint8_t { retry, start_over, give_up };

  // Faults that may pass are retried until the job has got no further for `patience`.
  Response respond_to(SqlState fault, Duration patience, Deadline now = Clock::now());
  // The job has got further.
  void forget() { in_a_row_ = 0; }
  Duration back_off() const;

 private:
  int in_a_row_ = 0;
  Deadline first_{};
  int fresh_starts_ = 0;
  int lost_slots_ = 0;
};

}  // namespace cleave::driver
