#pragma once

#include <atomic>
#include <thread>

#include "core/pq/connection.h"

namespace cleave::test::cdc {

// Makes counters (id, n, tag, body), with a dropped column and a TOASTed body.
void create_counters(Session& session);

// Writes to counters with ids from 1, and outlives restarts of any server. An update adds one to n
// and leaves the rest, so a reader can tell by itself if one is missing, doubled or out of order.
class CounterLoad {
 public:
  explicit CounterLoad(pq::Address address);

  // Returns once that many more rows have been written.
  void wait_for_changes(int count) const;
  // Returns the number of rows written. It is exact if no statement failed.
  int stop();
  int failures() const { return failures_; }

 private:
  void run(const std::stop_token& stop);

  pq::Address address_;
  std::atomic<int> changes_ = 0;
  std::atomic<int> failures_ = 0;
  std::jthread thread_;
};

}  // namespace cleave::test::cdc
