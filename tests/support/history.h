#pragma once

// What clients saw of lists to which they only append, and whether one server could have shown it.
// Each value is appended once, so a list tells who wrote it and in which order. The method is that
// of Kingsbury and Alvaro's Elle, with Adya's names for the cycles.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace cleave::test::history {

enum class Level { read_committed, repeatable_read, serializable };

// As the client knows it. An error is `failed`; a session lost during the commit is `unknown`.
enum class Fate { committed, failed, unknown };

using List = std::vector<int>;
using Lists = std::map<int, List>;
// A reading of a counter that all clients share.
using Tick = std::int64_t;

struct Statement {
  // Each of these lists got this value, or may have.
  std::map<int, int> appended{};
  Lists read{};
  Tick sent = 0;
};

struct Transaction {
  std::vector<Statement> statements;
  Fate fate = Fate::committed;
  // When the client learnt its fate.
  Tick ended = 1;
};

struct Anomaly {
  std::string kind;
  std::string evidence;
};

// `last` is every list once all transactions have ended. Of cycles, it gives a shortest through
// some transaction, and only of the first kind that it finds.
std::vector<Anomaly> anomalies_in(const std::vector<Transaction>& transactions, const Lists& last,
                                  Level level);

}  // namespace cleave::test::history
