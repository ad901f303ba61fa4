#pragma once

#include <deque>
#include <map>
#include <span>

#include "tools/sync/key_classes.h"

namespace cleave::sync {

// Settles the values of one table's events that depend on the rows before them, whether those are
// in the target or among the earlier events.
class Lookup {
 public:
  Lookup(Session& target, const Shape& shape, const KeyClasses& classes)
      : target_(target), shape_(shape), classes_(classes) {}

  // Leaves no event that needs a lookup. Those that it changes point into this object.
  void settle(std::span<Event> events);

 private:
  using Values = std::vector<change::Value>;
  using Key = std::vector<std::string_view>;

  Key key_of(change::Tuple tuple) const;
  Sql table() const;
  void fetch(std::span<const Event> events);
  void require_no_other(const Values& doubtful, bool found) const;
  bool contradicts(const Values& row, const Values& described) const;
  void follow(Event& event);
  change::Tuple keep(const Values& values);

  Session& target_;
  const Shape& shape_;
  const KeyClasses& classes_;
  // The rows as the events so far have left them, or nothing for one that is gone. A value that no
  // event asks for is not fetched, and is unchanged here.
  std::map<Key, std::optional<Values>> rows_;
  bool emptied_ = false;
  Rows fetched_;
  std::deque<std::string> texts_;
};

}  // namespace cleave::sync
