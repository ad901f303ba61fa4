#include "tools/program/retry.h"

#include <algorithm>

#include "core/base/transient.h"
#include "tools/program/report.h"

namespace cleave::program {
namespace {

constexpr Duration kShortestPause = Milliseconds{100};
constexpr Duration kLongestPause = std::chrono::seconds{5};

}  // namespace

bool is_transient(const Error& error) {
  return may_pass(error.state()) || error.state() == sqlstate::kStartOver;
}

void Retry::failed(const Error& error, std::optional<Duration> limit) {
  if (!since_ || (transient_ && !is_transient(error))) since_ = Clock::now();
  transient_ = is_transient(error);
  const Duration lasted = failing_for();
  if ((limit && lasted >= *limit) || (patience_ && lasted >= *patience_)) {
    throw Error(error.state(), "{}: {}", subject_, error.message())
        .with_detail("{}", error.detail())
        .with_hint("{}", error.hint());
  }
  next_attempt_ = after(std::clamp(lasted / 2, kShortestPause, kLongestPause));
  if (std::exchange(last_message_, error.message()) == error.message()) return;
  const std::string_view first_line =
      std::string_view(last_message_).substr(0, last_message_.find('\n'));
  report_warning(fmt::format("{}: {}; trying again", subject_, first_line));
}

void Retry::succeeded() {
  if (since_) report_progress(fmt::format("{}: working again", subject_));
  since_.reset();
  last_message_.clear();
}

}  // namespace cleave::program
