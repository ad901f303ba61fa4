#pragma once

#include <span>
#include <unordered_map>

#include "tools/sync/batch.h"
#include "tools/sync/targets.h"

namespace cleave::sync {

// Which of a batch's keys the table takes for equal although they are spelled apart, as 1.0 and
// 1.00, or two cases of a citext. Only the server can tell.
class KeyClasses {
 public:
  // What the events point to must outlive this object.
  KeyClasses(Session& session, const Target& target, std::span<const Event> events);

  // The same bytes for all equal values of a column of the key.
  std::string_view spelling_of(std::size_t column, std::string_view value) const {
    if (usual_.empty()) return value;
    const auto found = usual_[column].find(value);
    return found == usual_[column].end() ? value : found->second;
  }

 private:
  // By column, or empty.
  std::vector<std::unordered_map<std::string_view, std::string_view>> usual_;
};

}  // namespace cleave::sync
