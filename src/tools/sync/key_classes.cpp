#include "tools/sync/key_classes.h"

#include <algorithm>

namespace cleave::sync {
namespace {

// Whether no other text that passes this test is an equal value.
bool is_canonical(Spelling spelling, std::string_view text) {
  switch (spelling) {
    case Spelling::bytes:
      return true;
    case Spelling::integer: {
      const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
      return text == "0" || (!digits.starts_with('0') && std::ranges::all_of(digits, [](char each) {
               return each >= '0' && each <= '9';
             }));
    }
    case Spelling::uuid:
      return text.size() == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' &&
             text[23] == '-' &&
             std::ranges::none_of(text, [](char each) { return each >= 'A' && each <= 'F'; });
    case Spelling::free:
      break;
  }
  return false;
}

std::vector<std::string_view> values_of(std::span<const Event> events, std::size_t column) {
  std::vector<std::string_view> found;
  found.reserve(events.size());
  for (const Event& event : events) {
    for (const auto& tuple : {event.old_key, event.row}) {
      if (tuple) found.push_back(tuple->at(column).bytes);
    }
  }
  return found;
}

}  // namespace

KeyClasses::KeyClasses(Session& session, const Target& target, std::span<const Event> events) {
  for (std::size_t column = 0; column < target.shape.columns.size(); ++column) {
    const Target::Comparison& comparison = target.comparisons[column];
    if (!target.shape.columns[column].in_key || comparison.spelling == Spelling::bytes) continue;
    std::vector<std::string_view> values = values_of(events, column);
    if (std::ranges::all_of(values, [&](std::string_view text) {
          return is_canonical(comparison.spelling, text);
        })) {
      continue;
    }
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
    if (values.size() < 2) continue;
    usual_.resize(target.shape.columns.size());
    for (const Row& row : session.query(sql(R"(
        SELECT place, first FROM (
            SELECT place, min(place) OVER (PARTITION BY spelled::{} {}) AS first
            FROM unnest({}::text[]) WITH ORDINALITY v (spelled, place)) classes
        WHERE place <> first)",
                                            target.shape.columns[column].type_name,
                                            comparison.collation, load::array_of(values)))) {
      usual_[column][values.at(row.get<std::size_t>(0) - 1)] =
          values.at(row.get<std::size_t>(1) - 1);
    }
  }
}

}  // namespace cleave::sync
