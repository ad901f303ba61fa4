#pragma once

#include <optional>
#include <set>

#include "tools/properties/properties.h"

namespace cleave::sync {

using properties::Location;
using properties::Property;

// A file's properties, each to be taken once, so that those left over are known to be misspelt.
class Keys {
 public:
  explicit Keys(const std::filesystem::path& file);

  // Under either spelling. Throws when it is given twice with different values.
  std::optional<Property> take(const std::string& key, const std::string& other_spelling = "");
  // An absent key is reported by finish(), where a misspelt one comes first.
  Property require(const std::string& key, const std::string& other_spelling = "");
  // All that are left with this prefix, which is cut from their keys.
  std::vector<Property> take_all(const std::string& prefix);
  int number(const std::string& key, int fallback, int least, int most);

  // The key that was asked for and is within two edits of this one.
  std::optional<std::string> resembling(const std::string& key) const;
  Error unknown(const Property& property) const;
  void finish() const;

 private:
  std::string file_;
  std::vector<Property> left_;
  std::set<std::string> known_;
  std::optional<Error> missing_;
};

}  // namespace cleave::sync
