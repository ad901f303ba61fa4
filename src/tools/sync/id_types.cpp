#include "tools/sync/id_types.h"

#include <set>

namespace cleave::sync {

void require_distinct_ids(Session& session, const Claim& claim, const Shape& shape,
                          std::span<const Event> events) {
  constexpr std::string_view kSubject = "types of ids";
  constexpr std::string_view kInString = " in a string";
  std::set<std::pair<std::string_view, bool>> seen;
  for (const Event& event : events) {
    if (event.id_look != nullptr) seen.emplace(event.id_look, event.id_is_string);
  }
  if (seen.empty()) return;
  const std::vector<std::string> noted = claim.notes(session, kSubject);
  std::set<std::string> all(noted.begin(), noted.end());
  for (const auto& [look, is_string] : seen) {
    const std::string bare(look);
    const std::string quoted = bare + std::string(kInString);
    all.insert(is_string ? quoted : bare);
    if (!all.contains(bare) || !all.contains(quoted)) continue;
    throw Error(kUnreadable, "the key of {} cannot tell an _id that is {} from {}",
                to_sql(shape.name).text(), bare, quoted)
        .with_hint("Make the key jsonb, and load the table anew.");
  }
  if (all.size() > noted.size()) claim.set_notes(session, kSubject, {all.begin(), all.end()});
}

}  // namespace cleave::sync
