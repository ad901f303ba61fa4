#include "driver/setbacks.h"

#include "core/base/back_off.h"
#include "core/job/errors.h"

namespace cleave::driver {
namespace {

constexpr int kMostFreshStarts = 12;
// What made the server give up one slot will probably take the next too.
constexpr int kMostLostSlots = 2;
constexpr BackOff kBackOff{Milliseconds{50}, Milliseconds{2000}};

}  // namespace

Setbacks::Response Setbacks::respond_to(SqlState fault, Duration patience, Deadline now) {
  // An upgrade is waited for however long it takes.
  if (in_a_row_++ == 0 || fault == sqlstate::kOtherVersion) first_ = now;
  if (fault == sqlstate::kStartOver) {
    return ++fresh_starts_ > kMostFreshStarts ? Response::give_up : Response::start_over;
  }
  if (fault == sqlstate::kSlotLost) {
    return ++lost_slots_ > kMostLostSlots ? Response::give_up : Response::start_over;
  }
  return may_pass(fault) && now - first_ <= patience ? Response::retry : Response::give_up;
}

Duration Setbacks::back_off() const { return kBackOff.pause_after(in_a_row_); }

}  // namespace cleave::driver
