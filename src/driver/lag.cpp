#include "driver/lag.h"

namespace cleave::driver {
namespace {

// Longer than a full batch usually takes, during which the position stands still.
constexpr std::chrono::seconds kWindow{3};
constexpr std::chrono::seconds kHarmless{2};

}  // namespace

void Lag::note_end_of_wal(Lsn end, Deadline now) {
  if (ahead_.empty() || ahead_.back().end < end) ahead_.push_back({now, end});
}

std::optional<Duration> Lag::if_growing(Lsn loaded, Deadline now) {
  for (; !ahead_.empty() && ahead_.front().end <= loaded; ahead_.pop_front()) passed_any_ = true;
  // Nobody knows when the WAL before the first sample was written.
  const Duration lag = ahead_.empty() || !passed_any_ ? Duration{} : now - ahead_.front().at;
  if (!last_ || now - last_->at >= kWindow) {
    growing_ = last_ && lag > last_->lag;
    last_ = {now, lag};
  }
  return growing_ && lag > kHarmless ? std::optional{lag} : std::nullopt;
}

}  // namespace cleave::driver
