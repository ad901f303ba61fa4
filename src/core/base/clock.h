#pragma once

#include <chrono>

namespace cleave {

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using Deadline = Clock::time_point;
using Milliseconds = std::chrono::milliseconds;

inline constexpr Deadline kNever = Deadline::max();

inline Deadline after(Duration delay) { return Clock::now() + delay; }

// Lets a recurring action through at most once per period, the first time at once.
class Ticker {
 public:
  explicit Ticker(Duration period) : period_(period) {}

  bool due() {
    const Deadline now = Clock::now();
    if (now < next_) return false;
    next_ = now + period_;
    return true;
  }

 private:
  Duration period_;
  Deadline next_{};
};

}  // namespace cleave
