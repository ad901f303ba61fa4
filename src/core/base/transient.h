#pragma once

#include "core/base/error.h"
#include "core/base/version.h"

namespace cleave {

// Whether the same work could succeed a little later.
constexpr bool may_pass(SqlState state) {
  using namespace sqlstate;
  return (state.in_class_of(kConnectionFailure) && state != kProtocolViolation) ||
         state.in_class_of(kDeadlock) || state.in_class_of(kAdminShutdown) ||
         state == kLockNotAvailable || state == kTooManyConnections || state == kInUse ||
         state == kOtherVersion;
}

}  // namespace cleave
