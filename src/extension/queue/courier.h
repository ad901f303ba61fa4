#pragma once

#include "extension/queue/batch.h"

namespace cleave::extension {

// Delivers one lane, round by round. When the table refuses a round, the next has half as many
// batches, until the one at fault stands alone and is set aside.
class Courier {
 public:
  // Runs the work in a transaction or subtransaction of its own, with the lane locked, or not at
  // all. Undoes it if it throws.
  using Enclosure = std::function<void(const std::function<void()>& work)>;

  enum class Outcome : std::uint8_t { nothing, caught_up, more_left };

  explicit Courier(Lane lane) : lane_(lane) {}

  // Throws what is not the fault of a batch.
  Outcome deliver_round(const Enclosure& enclose);

 private:
  static constexpr int kMostBatches = 2000;

  Lane lane_;
  int most_ = kMostBatches;
};

// The message with its detail.
Text describe_failure(const Error& error);

}  // namespace cleave::extension
