#include "support/wait.h"

#include <algorithm>
#include <thread>

namespace cleave::test {

void wait_until(std::string_view what, const std::function<bool()>& condition, Duration patience) {
  const Deadline deadline = after(patience);
  for (Milliseconds pause{1}; !condition(); pause = std::min(pause * 2, Milliseconds{25})) {
    if (Clock::now() >= deadline) throw Error(sqlstate::kCancelled, "gave up waiting: {}", what);
    std::this_thread::sleep_for(pause);
  }
}

void wait_until(Session& session, const Sql& condition, Duration patience) {
  const auto holds = [&] {
    const Rows rows = session.query(condition);
    return !rows.empty() && rows.front().maybe<bool>(0).value_or(false);
  };
  wait_until(condition.text(), holds, patience);
}

void wait_until_blocked(Session& observer, ProcessId backend) {
  wait_until(observer, sql("SELECT cardinality(pg_blocking_pids({})) > 0", backend));
}

}  // namespace cleave::test
