#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <random>

#include "core/pq/connection.h"
#include "support/history.h"

namespace cleave::test::history {

// What the clients of one round have seen.
struct Record {
  std::atomic<Tick> clock = 0;
  std::atomic<int> commits = 0;
  std::mutex mutex;
  std::vector<Transaction> transactions;
  std::vector<Anomaly> anomalies;
  // How many transactions ended in each way: "committed", "unknown", or an SQLSTATE.
  std::map<std::string, int> endings;
};

// A session at one isolation level, which connects again when it is lost. Now and then it is
// impatient, so that a timeout strikes at any point of a transaction.
class Client {
 public:
  Client(pq::Address address, Level level, unsigned seed, Record& record);

  Level level() const { return level_; }
  Record& record() const { return *record_; }
  int below(int limit) { return static_cast<int>(random_() % limit); }

  // Runs the body between BEGIN and COMMIT.
  Fate in_block(const std::function<void(Session&)>& body);
  // The body sends one statement, which commits by itself.
  Fate alone(const std::function<void(Session&)>& body);

  void report(std::string kind, std::string evidence) const;

 private:
  Fate attempt(const std::function<void(Session&)>& body, bool block);
  void prepare_session();
  void note_ending(const std::string& ending) const;

  pq::Address address_;
  Level level_;
  std::mt19937 random_;
  Record* record_;
  std::optional<pq::Connection> connection_;
  bool impatient_ = false;
};

}  // namespace cleave::test::history
