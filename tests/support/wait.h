#pragma once

#include <functional>
#include <string_view>

#include "core/base/clock.h"
#include "core/base/session.h"

namespace cleave::test {

inline constexpr std::chrono::seconds kPatience{60};

// Polls until the condition holds. Throws, naming `what`, when patience runs out.
void wait_until(std::string_view what, const std::function<bool()>& condition,
                Duration patience = kPatience);

// The same for a query. No row and NULL count as false.
void wait_until(Session& session, const Sql& condition, Duration patience = kPatience);

// Until the backend waits for a lock that another one holds.
void wait_until_blocked(Session& observer, ProcessId backend);

}  // namespace cleave::test
