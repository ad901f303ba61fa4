#include "tools/stream/replay.h"

#include <map>

#include "core/base/ids.h"

namespace cleave::test {
namespace {

struct Counter {
  int n;
  std::string tag;
  std::string body;

  bool operator==(const Counter&) const = default;
};

using Counters = std::map<int, Counter>;

Counter counter_in(const Row& row) {
  return {row.get<int>(1), row.get<std::string>(2), row.get<std::string>(3)};
}

// False when the event cannot follow what came before it.
bool apply_event(Counters& counters, const std::string& operation, const Row& event) {
  const int id = event.get<int>(0);
  if (operation == "d") return counters.erase(id) == 1;
  Counter next = counter_in(event);
  if (operation != "u") return counters.emplace(id, next).second;
  Counter& counter = counters[id];
  if (next.body == "__debezium_unavailable_value") next.body = counter.body;
  const bool follows = next.n == counter.n + 1 && next.tag == counter.tag;
  counter = next;
  return follows;
}

}  // namespace

Sql events_in(const std::string& lines) {
  return sql(
      "(SELECT content::jsonb AS e, line FROM string_to_table({}, chr(10))"
      " WITH ORDINALITY AS lines (content, line) WHERE content <> '') events",
      Text{lines});
}

Replay replay_counters(Session& session, const std::string& lines) {
  Replay replay;
  Counters counters;
  std::map<NodeId, std::pair<std::int64_t, std::int64_t>> positions;
  for (const Row& event : session.query(
           sql(R"(SELECT coalesce(e->'after'->>'id', e->'before'->>'id'), e->'after'->>'n',
                         e->'after'->>'tag', e->'after'->>'body', e->>'op', e->'source'->>'node',
                         e->'source'->>'commit_lsn', e->'source'->>'index', line
                  FROM {} WHERE e->'source'->>'table' = 'counters' ORDER BY line)",
               events_in(lines)))) {
    const std::pair position{event.get<std::int64_t>(6), event.get<std::int64_t>(7)};
    auto& highest = positions[event.get<NodeId>(5)];
    if (position <= highest) {
      ++replay.repeats;
      continue;
    }
    highest = position;
    const auto operation = event.get<std::string>(4);
    if (operation == "t") {
      counters.clear();
      continue;
    }
    ++(operation == "r" ? replay.reads : replay.changes);
    if (apply_event(counters, operation, event)) continue;
    replay.faults += fmt::format("line {}: {} of row {} is out of turn\n", event.get<int>(8),
                                 operation, event.get<int>(0));
  }
  for (const Row& row : session.query(sql("SELECT id, n, tag, body FROM counters"))) {
    const auto replayed = counters.extract(row.get<int>(0));
    if (replayed && replayed.mapped() == counter_in(row)) continue;
    replay.faults += fmt::format("row {} is missing or differs\n", row.get<int>(0));
  }
  for (const auto& [id, counter] : counters) replay.faults += fmt::format("row {} is extra\n", id);
  return replay;
}

}  // namespace cleave::test
