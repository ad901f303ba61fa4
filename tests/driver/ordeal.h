#pragma once

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <set>
#include <thread>

#include "support/cluster.h"

namespace cleave::test {

// A seed, or the length of a run.
inline int from_environment(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoi(text) : otherwise;
}

// A cluster of its own whose tables are written to while anything in it may die. `counters` has a
// key, and `events` has none. A client may never learn whether it has committed, so there are two
// oracles that do not need it to: a change is also made to a plain twin in the same transaction,
// and a numbered receipt must exist once if it was acknowledged, and otherwise at most once.
class Ordeal : public ClusterTest {
 protected:
  explicit Ordeal(int worker_count);
  ~Ordeal() override;

  static void create_tables(Session& session);
  void fill_tables();
  void start_writers(unsigned seed);
  void wait_for_writes(int count) const;
  // Returns when every transaction of theirs is complete on every node.
  void stop_writers();

  // On a new connection, and again for as long as a node is away.
  Rows ask(const Sql& statement, int node = 0) const;
  std::string state_of_job(JobId job) const;
  void crash(int node) const;

  void expect_every_row() const;
  void expect_nothing_left() const;

  const int workers;

 private:
  void write(const std::stop_token& stop, int writer, unsigned seed);

  std::atomic<int> last_receipt_ = 0;
  std::atomic<int> writes_ = 0;
  std::mutex mutex_;
  std::set<int> acknowledged_;
  std::vector<std::jthread> writers_;
};

}  // namespace cleave::test
