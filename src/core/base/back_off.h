#pragma once

#include <algorithm>
#include <cmath>

#include "core/base/clock.h"

namespace cleave {

// Pauses that grow with each failure in a row.
struct BackOff {
  Duration first;
  Duration longest;
  double growth = 2;

  Duration pause_after(int failures) const {
    using Real = std::chrono::duration<double, Duration::period>;
    const Real pause = first * std::pow(growth, std::max(failures - 1, 0));
    return pause < longest ? std::chrono::duration_cast<Duration>(pause) : longest;
  }
};

}  // namespace cleave
