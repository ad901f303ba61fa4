#pragma once

#include "bench/orders_database.h"

namespace cleave::test {

using Seconds = std::chrono::duration<double>;

inline double milliseconds(Duration time) { return Seconds{time}.count() * 1000; }

inline Duration time_of(const std::function<void()>& work) {
  const Deadline began = Clock::now();
  work();
  return Clock::now() - began;
}

inline Duration time_of(Session& db, const Sql& statement) {
  return time_of([&] { db.execute(statement); });
}

struct LoadedRun {
  Duration time;
  LoadReport writes;
  double writes_per_second;
};

inline LoadedRun run_under_load(const pq::Address& address, const LoadOptions& options,
                                const Sql& statement) {
  pq::Connection db(address);
  WriteLoad load(address, options);
  const Duration time = time_of(db, statement);
  const LoadReport writes = stop_and_verify(load, db);
  return {time, writes, static_cast<double>(writes.writes()) / Seconds{time}.count()};
}

}  // namespace cleave::test
