#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace cleave::archive {

// For work that waits for a disk or a server. Rethrows a failure, once all threads have ended.
template <class Items, class Work>
void each_in_parallel(Items& items, const Work& work) {
  constexpr std::size_t kThreads = 16;
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    try {
      for (std::size_t at = next++; at < items.size(); at = next++) work(items[at]);
    } catch (...) {
      next = items.size();
      throw;
    }
  };
  std::vector<std::future<void>> others;
  while (others.size() + 1 < std::min(kThreads, items.size())) {
    others.push_back(std::async(std::launch::async, take_turns));
  }
  take_turns();
  for (std::future<void>& other : others) other.get();
}

}  // namespace cleave::archive
