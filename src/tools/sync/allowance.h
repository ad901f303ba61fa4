#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

namespace cleave::sync {

// Bytes that all sources share. One may use what the others leave.
struct Budget {
  std::size_t limit;
  std::size_t sources;
  std::atomic<std::size_t> used = 0;
};

// One source's use of a budget.
class Allowance {
 public:
  explicit Allowance(Budget& budget) : budget_(budget) {}
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance() { declare(0); }

  // Tells the others what this source uses now.
  void declare(std::size_t bytes) { budget_.used += bytes - std::exchange(declared_, bytes); }
  // What the others leave, and at least an even share.
  std::size_t limit() const {
    const std::size_t others = budget_.used - declared_;
    const std::size_t share = budget_.limit / budget_.sources;
    return others + share < budget_.limit ? budget_.limit - others : share;
  }

 private:
  Budget& budget_;
  std::size_t declared_ = 0;
};

}  // namespace cleave::sync
