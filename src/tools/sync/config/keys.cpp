#include "tools/sync/config/keys.h"

#include <algorithm>

#include "core/base/number.h"
#include "tools/sync/config/spelling.h"

namespace cleave::sync {

Keys::Keys(const std::filesystem::path& file)
    : file_(file), left_(properties::read_properties(file)) {}

std::optional<Property> Keys::take(const std::string& key, const std::string& other_spelling) {
  known_.insert(key);
  const auto matches = [&](const Property& each) {
    return each.key == key || (!other_spelling.empty() && each.key == other_spelling);
  };
  std::optional<Property> found;
  for (const Property& each : left_) {
    if (!matches(each)) continue;
    if (found && found->value != each.value) {
      throw each.location.error("\"{}\" has another value on line {}", each.key,
                                found->location.line);
    }
    found = each;
  }
  std::erase_if(left_, matches);
  if (found && found->value.empty()) found.reset();
  return found;
}

Property Keys::require(const std::string& key, const std::string& other_spelling) {
  if (std::optional<Property> found = take(key, other_spelling)) return *std::move(found);
  if (!missing_) missing_ = Location{file_}.error("\"{}\" is not set", key);
  return {};
}

std::vector<Property> Keys::take_all(const std::string& prefix) {
  const auto matches = [&](const Property& each) { return each.key.starts_with(prefix); };
  std::vector<Property> found;
  for (const Property& each : left_) {
    if (matches(each)) found.push_back({each.key.substr(prefix.size()), each.value, each.location});
  }
  std::erase_if(left_, matches);
  return found;
}

int Keys::number(const std::string& key, int fallback, int least, int most) {
  const std::optional<Property> found = take(key);
  if (!found) return fallback;
  const std::optional<int> value = number_in<int>(found->value);
  if (value && *value >= least && *value <= most) return *value;
  throw found->location.error("\"{}\" takes a whole number from {} to {}", key, least, most);
}

std::optional<std::string> Keys::resembling(const std::string& key) const {
  for (const int edits : {1, 2}) {
    for (const std::string& each : known_) {
      if (within_edits(each, key, edits)) return each;
    }
  }
  return std::nullopt;
}

Error Keys::unknown(const Property& property) const {
  if (const std::optional<std::string> meant = resembling(property.key)) {
    return property.location.error("unknown key \"{}\"", property.key)
        .with_hint("Did you mean \"{}\"?", *meant);
  }
  // A word on a line of its own may be a password that has slipped there.
  if (property.value.empty()) return property.location.error("the line is not KEY = VALUE");
  return property.location.error("unknown key \"{}\"", property.key);
}

void Keys::finish() const {
  for (const Property& each : left_) {
    if (!each.is_variable) throw unknown(each);
  }
  if (missing_) throw Error(*missing_);
}

}  // namespace cleave::sync
