#pragma once

#include <atomic>
#include <future>
#include <span>
#include <vector>

#include "support/write_load.h"

namespace cleave::test {

struct Call {
  Deadline began;
  Duration took;
};

enum class Pace : std::uint8_t { steady, flat_out };

// Sessions that run one prepared statement on random rows, and time every call. Unlike a WriteLoad
// they can stop and start again, with their plans and their links to workers still warm.
class Clients {
 public:
  // The statement takes an id as $1, and must find exactly one row.
  Clients(const pq::Address& address, const Sql& statement, const LoadOptions& load, Pace pace);

  // The calls made while `work` ran. Throws if one of them failed.
  std::vector<Call> during(const std::function<void()>& work);
  double rate_during(const std::function<void()>& work);
  double rate_for(Duration time);
  std::int64_t calls_so_far() const { return calls_; }

 private:
  std::vector<Call> run(pq::Connection& session, std::uint32_t seed) const;

  LoadOptions load_;
  Duration period_{};
  std::vector<pq::Connection> sessions_;
  std::atomic<bool> stopping_ = false;
  std::int64_t calls_ = 0;
};

Duration longest_of(std::span<const Call> calls);

// A statement for Clients, on a table whose amounts began as those of create_orders.
Sql increment(const Identifier& table);
// Throws unless the table has its rows, and that many increments.
void expect_increments(Session& db, const Sql& table, std::int64_t rows, std::int64_t increments);

}  // namespace cleave::test
