#include "tools/sync/hidden_moves.h"

#include <algorithm>
#include <unordered_set>

#include "tools/sync/key_list.h"

namespace cleave::sync {
namespace {

using change::Tuple;
using change::Value;

constexpr std::string_view kSubject = "hides no change of key";
// Fewer values may all differ by chance.
constexpr std::int64_t kManyRows = 100;

bool hides_old_key(const Event& event) {
  return event.transaction != 0 && event.row && !event.creates && !event.before;
}

// Under another index, that would be made up, and so be in doubt.
bool shows_old_key(const Event& event) {
  return event.transaction != 0 && event.before && !event.needs_lookup;
}

}  // namespace

HiddenMoves::HiddenMoves(Session& session, const Claim& claim, const Target& target,
                         std::span<const Event> events)
    : session_(session), claim_(claim), target_(target) {
  const bool shown = std::ranges::any_of(events, shows_old_key);
  if (!target.identity.empty() || (!shown && std::ranges::none_of(events, hides_old_key))) return;
  if (!claim.notes(session, kSubject).empty()) return;
  if (shown) {
    claim.set_notes(session, kSubject, {""});
    return;
  }
  std::vector<Tuple> updated;
  std::unordered_set<std::string> seen;
  for (const Event& event : events) {
    if (event.row && seen.insert(joined_key(target.shape, *event.row)).second &&
        hides_old_key(event)) {
      updated.push_back(*event.row);
    }
  }
  if (updated.empty()) return;
  const KeyList keys(target, updated);
  std::vector<bool> found(updated.size());
  for (const std::size_t place : session.values<std::size_t>(
           sql("SELECT v.place FROM {}, {} WHERE {}", keys.table, keys.list, keys.match))) {
    found.at(place - 1) = true;
  }
  for (std::size_t at = 0; at < updated.size(); ++at) {
    if (!found[at]) strays_.push_back(updated[at]);
  }
}

void HiddenMoves::require_none() {
  if (strays_.empty()) return;
  if (has_likeness()) {
    throw Error(kUnreadable, "an update may have changed the key of a row of {}",
                to_sql(target_.shape.name).text())
        .with_detail("no row has its key, and another has its values")
        .with_hint(
            "If the source table has REPLICA IDENTITY USING INDEX, give the target the same. "
            "Otherwise insert a row with that key.");
  }
  claim_.set_notes(session_, kSubject, {""});
  strays_.clear();
}

// Whether one other row has all the values of the first stray, or its value in a column that could
// be a unique index. Not every type has equality.
bool HiddenMoves::has_likeness() const {
  const KeyList strays(target_, strays_);
  const Sql others =
      sql("{} WHERE NOT EXISTS (SELECT FROM {} WHERE {})", strays.table, strays.list, strays.match);
  std::vector<const TargetColumn*> columns;
  std::vector<Sql> equalities;
  std::vector<Sql> counts;
  for (std::size_t at = 0; at < target_.shape.columns.size(); ++at) {
    const TargetColumn& column = target_.shape.columns[at];
    const Value value = strays_.front().at(at);
    if (column.in_key || value.kind != Value::Kind::text) continue;
    columns.push_back(&column);
    equalities.push_back(sql("t.{}::text = {}::{}::text", Identifier{column.name},
                             Text{std::string(value.bytes)}, column.type_name));
    counts.push_back(sql("count(*) FILTER (WHERE {})", equalities.back()));
  }
  if (columns.empty()) return false;
  const Row found = session_.row(sql("SELECT count(*), count(*) FILTER (WHERE {}), {} FROM {}",
                                     Sql::join(equalities, " AND "), counts, others));
  if (found.get<std::int64_t>(1) == 1) return true;
  for (std::size_t at = 0; at < columns.size(); ++at) {
    if (found.get<std::int64_t>(at + 2) != 1) continue;
    const std::string& name = columns[at]->name;
    if (session_.value<bool>(
            sql(R"(SELECT count(DISTINCT t.{}::text) = count(*) AND (count(*) >= {} OR
                     (SELECT attnotnull FROM pg_attribute WHERE attrelid = {} AND attname = {}))
                   FROM {})",
                Identifier{name}, kManyRows, target_.shape.id, Text{name}, others))) {
      return true;
    }
  }
  return false;
}

}  // namespace cleave::sync
