#include "support/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <numeric>
#include <optional>
#include <set>

namespace cleave::test::history {
namespace {

// Events, each of which must come before those that its edges lead to.
class Order {
 public:
  int add(std::string name) {
    names_.push_back(std::move(name));
    edges_.emplace_back();
    return static_cast<int>(names_.size()) - 1;
  }

  void require(int before, int after, std::string reason) {
    if (before != after) edges_[before].emplace(after, std::move(reason));
  }

  std::optional<std::string> cycle() const {
    const std::optional<int> start = event_on_a_cycle();
    if (!start) return std::nullopt;
    std::map<int, int> reached_from;
    for (std::deque<int> next{*start}; !reached_from.contains(*start); next.pop_front()) {
      for (const auto& [after, reason] : edges_[next.front()]) {
        if (reached_from.emplace(after, next.front()).second) next.push_back(after);
      }
    }
    std::string text = names_[*start];
    int at = *start;
    do {
      const int before = reached_from.at(at);
      if (!names_[before].empty()) {
        text.insert(0, fmt::format("{}\n  {}\n", names_[before], edges_[before].at(at)));
      }
      at = before;
    } while (at != *start);
    return text;
  }

 private:
  std::optional<int> event_on_a_cycle() const {
    enum class Visit { never, open, done };
    std::vector<Visit> visits(edges_.size(), Visit::never);
    std::vector<int> stack(edges_.size());
    std::iota(stack.begin(), stack.end(), 0);
    while (!stack.empty()) {
      const int event = stack.back();
      if (visits[event] != Visit::never) {
        visits[event] = Visit::done;
        stack.pop_back();
        continue;
      }
      visits[event] = Visit::open;
      for (const auto& [after, reason] : edges_[event]) {
        if (visits[after] == Visit::open) return after;
        if (visits[after] == Visit::never) stack.push_back(after);
      }
    }
    return std::nullopt;
  }

  // The moments of the clock have none.
  std::vector<std::string> names_;
  std::vector<std::map<int, std::string>> edges_;
};

// From the weakest on. Each holds if the events that it speaks of can be put in an order.
enum class Rule {
  // Writers commit in the order of the lists.
  write_order,
  // And before those who read their values.
  read_order,
  // A snapshot has all commits before it, and none after it.
  snapshots,
  // It has every commit that a client had heard of.
  recency,
  // Those who commit do all their work at one moment.
  serial,
};

class Checker {
 public:
  Checker(const std::vector<Transaction>& transactions, const Lists& last, Level level)
      : transactions_(&transactions),
        last_(&last),
        level_(level),
        count_(std::ssize(transactions)) {}

  std::vector<Anomaly> run() && {
    for (int id = 0; id < count_; ++id) check_fate(id);
    check_last_lists();
    for (int id = 0; id < count_; ++id) check_reads(id);
    const bool by_statement = level_ == Level::read_committed;
    if (obeys(Rule::write_order, "G0, a cycle of writes") &&
        obeys(Rule::read_order, "G1c, a cycle of writes and reads") &&
        obeys(Rule::snapshots, by_statement ? "a statement without one snapshot"
                                            : "G-single, or another break of snapshot isolation") &&
        obeys(Rule::recency, "stale read") && level_ == Level::serializable) {
      obeys(Rule::serial, "G2, no serial order");
    }
    return std::move(found_);
  }

 private:
  // A read that has proved to be the first `length` values of the last list, and the reader's own.
  struct Read {
    int reader;
    int statement;
    int key;
    int length;
  };

  const Transaction& at(int id) const { return transactions_->at(id); }

  std::string describe(int id) const {
    std::string text = fmt::format("T{} {{", id);
    for (const Statement& statement : at(id).statements) {
      for (const auto& [key, value] : statement.appended)
        text += fmt::format(" {}+={}", key, value);
      for (const auto& [key, list] : statement.read) {
        const auto shown = std::min<std::ptrdiff_t>(std::ssize(list), 3);
        text += fmt::format(" {}=[{}{}]", key, shown < std::ssize(list) ? "... " : "",
                            fmt::join(list.end() - shown, list.end(), " "));
      }
      text += ';';
    }
    return text + " }";
  }

  void report(std::string kind, int id, int key) {
    found_.push_back({std::move(kind), fmt::format("list {} in {}", key, describe(id))});
  }

  void check_fate(int id) {
    std::optional<int> present;
    std::optional<int> absent;
    for (const Statement& statement : at(id).statements) {
      for (const auto& [key, value] : statement.appended) {
        writers_[value] = id;
        last_appends_[{id, key}] = value;
        (std::ranges::count(last_->at(key), value) > 0 ? present : absent) = key;
      }
    }
    const Fate fate = at(id).fate;
    if (present || fate == Fate::committed) committed_.insert(id);
    if (present && fate == Fate::failed) report("an error, yet committed", id, *present);
    if (absent && fate == Fate::committed) report("lost write", id, *absent);
    if (present && absent && fate != Fate::committed) report("partly committed", id, *absent);
  }

  void check_last_lists() {
    std::set<int> seen;
    for (const auto& [key, list] : *last_) {
      for (const int value : list) {
        if (!writers_.contains(value)) {
          found_.push_back({"a value that nobody wrote", fmt::format("{} in list {}", value, key)});
        } else if (!seen.insert(value).second) {
          report("doubled write", writers_.at(value), key);
        }
      }
    }
  }

  void check_reads(int id) {
    Lists own;
    for (int number = 0; number < std::ssize(at(id).statements); ++number) {
      const Statement& statement = at(id).statements[number];
      for (const auto& [key, list] : statement.read) {
        if (const char* kind = fault_of_read(id, key, list, own[key])) {
          report(kind, id, key);
        } else {
          reads_.push_back({id, number, key, static_cast<int>(list.size() - own[key].size())});
        }
      }
      for (const auto& [key, value] : statement.appended) own[key].push_back(value);
    }
  }

  const char* fault_of_read(int id, int key, List list, const List& own) const {
    if (list.size() < own.size() || !std::equal(own.rbegin(), own.rend(), list.rbegin())) {
      return "own write not read";
    }
    list.resize(list.size() - own.size());
    for (const int value : list) {
      if (!writers_.contains(value)) return "a value that nobody wrote";
      if (!committed_.contains(writers_.at(value))) return "G1a, aborted read";
    }
    if (std::ranges::mismatch(list, last_->at(key)).in1 != list.end()) return "diverging read";
    if (list.empty()) return nullptr;
    const int writer = writers_.at(list.back());
    const auto final_value = last_appends_.find({writer, key});
    const bool whole = final_value != last_appends_.end() && final_value->second == list.back();
    return whole && writer != id ? nullptr : "G1b, intermediate read";
  }

  std::optional<int> writer_at(int key, int position) const {
    const List& list = last_->at(key);
    if (position < 0 || position >= std::ssize(list)) return std::nullopt;
    const auto writer = writers_.find(list[position]);
    return writer == writers_.end() ? std::nullopt : std::optional{writer->second};
  }

  // Event `id` is the end of that transaction. Returns the event of each statement's snapshot.
  std::vector<std::vector<int>> add_events(Order& order, Rule rule) const {
    for (int id = 0; id < count_; ++id) order.add("the commit of " + describe(id));
    std::vector<std::vector<int>> snapshots(count_);
    for (int id = 0; id < count_; ++id) {
      std::vector<int>& events = snapshots[id];
      if (rule != Rule::snapshots && rule != Rule::recency) {
        events.assign(at(id).statements.size(), id);
        continue;
      }
      while (events.size() < at(id).statements.size()) {
        if (!events.empty() && level_ != Level::read_committed) {
          events.push_back(events.front());
          continue;
        }
        const int event =
            order.add(fmt::format("snapshot {} of {}", events.size() + 1, describe(id)));
        if (!events.empty()) order.require(events.back(), event, "comes before");
        order.require(event, id, "comes before");
        events.push_back(event);
      }
    }
    return snapshots;
  }

  void add_clock(Order& order, const std::vector<std::vector<int>>& snapshots) const {
    std::map<Tick, int> moments;
    for (int id = 0; id < count_; ++id) {
      if (at(id).fate != Fate::committed) continue;
      const auto [moment, is_new] = moments.try_emplace(at(id).ended);
      if (is_new) moment->second = order.add("");
      order.require(id, moment->second, "was reported before");
    }
    std::optional<int> previous;
    for (const auto& [tick, event] : moments) {
      if (previous) order.require(*previous, event, "");
      previous = event;
    }
    for (int id = 0; id < count_; ++id) {
      const std::vector<int>& events = snapshots[id];
      for (std::size_t number = 0; number < events.size(); ++number) {
        if (number > 0 && events[number] == events[number - 1]) break;
        const auto later = moments.lower_bound(at(id).statements[number].sent);
        if (later != moments.begin()) order.require(std::prev(later)->second, events[number], "");
      }
    }
  }

  bool obeys(Rule rule, const char* kind) {
    Order order;
    const std::vector<std::vector<int>> snapshots = add_events(order, rule);
    if (rule == Rule::recency) add_clock(order, snapshots);
    for (const auto& [key, list] : *last_) {
      for (int position = 1; position < std::ssize(list); ++position) {
        const std::optional<int> first = writer_at(key, position - 1);
        const std::optional<int> second = writer_at(key, position);
        if (!first || !second || first == second) continue;
        // Only READ COMMITTED may write over what its snapshot lacks.
        order.require(*first, level_ == Level::read_committed ? *second : snapshots[*second][0],
                      fmt::format("wrote list {} before", key));
      }
    }
    for (const Read& read : reads_) {
      if (rule == Rule::write_order) break;
      if (rule == Rule::serial && !committed_.contains(read.reader)) continue;
      const int snapshot = snapshots[read.reader][read.statement];
      if (const std::optional<int> seen = writer_at(read.key, read.length - 1)) {
        order.require(*seen, snapshot, fmt::format("is seen in list {} by", read.key));
      }
      const std::optional<int> missed = writer_at(read.key, read.length);
      if (missed && rule != Rule::read_order) {
        order.require(snapshot, *missed, fmt::format("misses in list {}", read.key));
      }
    }
    const std::optional<std::string> cycle = order.cycle();
    if (cycle) found_.push_back({kind, *cycle});
    return !cycle;
  }

  const std::vector<Transaction>* transactions_;
  const Lists* last_;
  Level level_;
  std::ptrdiff_t count_;
  // By value.
  std::map<int, int> writers_;
  // By transaction and key.
  std::map<std::pair<int, int>, int> last_appends_;
  std::set<int> committed_;
  std::vector<Read> reads_;
  std::vector<Anomaly> found_;
};

}  // namespace

std::vector<Anomaly> anomalies_in(const std::vector<Transaction>& transactions, const Lists& last,
                                  Level level) {
  return Checker(transactions, last, level).run();
}

}  // namespace cleave::test::history
