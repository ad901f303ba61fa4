#pragma once

#include <random>

#include "tools/copier/options.h"

namespace cleave::copier {

// Fails as a lost connection would, with the probability that the user gave.
inline void maybe_inject_fault(const Options& options) {
  thread_local std::mt19937 random{std::random_device{}()};
  if (std::bernoulli_distribution(options.fault_probability)(random)) {
    throw Error(sqlstate::kConnectionFailure, "a fault was injected");
  }
}

}  // namespace cleave::copier
