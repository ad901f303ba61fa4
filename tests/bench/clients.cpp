#include "bench/clients.h"

#include <libpq-fe.h>

#include <algorithm>
#include <random>

#include "bench/loaded_run.h"

namespace cleave::test {

Clients::Clients(const pq::Address& address, const Sql& statement, const LoadOptions& load,
                 Pace pace)
    : load_(load) {
  if (pace == Pace::steady) {
    period_ = Duration{std::chrono::seconds{load.writers}} / load.writes_per_second;
  }
  for (int client = 0; client < load.writers; ++client) {
    sessions_.emplace_back(address).execute(sql("PREPARE call (bigint) AS {}", statement));
  }
}

std::vector<Call> Clients::run(pq::Connection& session, std::uint32_t seed) const {
  std::mt19937_64 random(seed);
  std::vector<Call> calls;
  for (Deadline due = Clock::now(); !stopping_; due = std::max(due + period_, Clock::now())) {
    std::this_thread::sleep_until(due);
    const std::string id = std::to_string(random() % load_.rows);
    const char* value = id.c_str();
    const Deadline began = Clock::now();
    PGresult* result = PQexecPrepared(session.native(), "call", 1, &value, nullptr, nullptr, 0);
    calls.push_back({began, Clock::now() - began});
    const bool found = std::string_view(PQcmdTuples(result)) == "1";
    PQclear(result);
    if (!found) {
      throw Error(sqlstate::kDataCorrupted, "a statement did not find row {}: {}", id,
                  PQerrorMessage(session.native()));
    }
  }
  return calls;
}

std::vector<Call> Clients::during(const std::function<void()>& work) {
  stopping_ = false;
  std::vector<std::future<std::vector<Call>>> running;
  try {
    for (pq::Connection& session : sessions_) {
      running.push_back(
          std::async(std::launch::async, &Clients::run, this, std::ref(session), ++load_.seed));
    }
    work();
  } catch (...) {
    stopping_ = true;
    throw;
  }
  stopping_ = true;
  std::vector<Call> calls;
  for (auto& client : running) std::ranges::copy(client.get(), std::back_inserter(calls));
  calls_ += std::ssize(calls);
  return calls;
}

double Clients::rate_during(const std::function<void()>& work) {
  Seconds time{};
  const std::vector<Call> calls = during([&] { time = time_of(work); });
  return static_cast<double>(calls.size()) / time.count();
}

double Clients::rate_for(Duration time) {
  return rate_during([&] { std::this_thread::sleep_for(time); });
}

Duration longest_of(std::span<const Call> calls) {
  return calls.empty() ? Duration{} : std::ranges::max(calls, {}, &Call::took).took;
}

Sql increment(const Identifier& table) {
  return sql("UPDATE {} SET amount = amount + 1 WHERE id = $1", table);
}

void expect_increments(Session& db, const Sql& table, std::int64_t rows, std::int64_t increments) {
  const auto found =
      db.value<std::string>(sql("SELECT count(*) || ' and ' || sum(amount - 100) FROM {}", table));
  if (found != fmt::format("{} and {}", rows, increments)) {
    throw Error(sqlstate::kDataCorrupted, "expected {} rows and {} increments, but found {}", rows,
                increments, found);
  }
}

}  // namespace cleave::test
