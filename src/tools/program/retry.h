#pragma once

#include <optional>
#include <string>

#include "core/base/clock.h"
#include "core/base/error.h"

namespace cleave::program {

// Whether the cause may pass by itself, as a restart or a busy slot does.
bool is_transient(const Error& error);

// Spaces the attempts at something that keeps failing, and tells the user of each new cause.
class Retry {
 public:
  // Without `patience`, it never gives up.
  Retry(std::string subject, std::optional<Duration> patience)
      : subject_(std::move(subject)), patience_(patience) {}

  // Rethrows, naming the subject, once failures have gone on for the patience or for `limit`.
  void failed(const Error& error, std::optional<Duration> limit = std::nullopt);
  void succeeded();

  Deadline next_attempt() const { return next_attempt_; }
  bool due() const { return Clock::now() >= next_attempt_; }
  bool was_transient() const { return transient_; }
  Duration failing_for() const { return since_ ? Clock::now() - *since_ : Duration::zero(); }

 private:
  std::string subject_;
  std::optional<Duration> patience_;
  std::optional<Deadline> since_;
  Deadline next_attempt_{};
  // Of the last failure.
  bool transient_ = false;
  std::string last_message_;
};

}  // namespace cleave::program
