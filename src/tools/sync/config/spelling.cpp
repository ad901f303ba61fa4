#include "tools/sync/config/spelling.h"

#include <algorithm>
#include <clocale>
#include <cstring>
#include <cwctype>
#include <utility>

#include "tools/properties/properties.h"

namespace cleave::sync {

std::string lower_case(std::string_view text) {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  std::string wide = properties::converted(text, "UTF-8", "WCHAR_T").value_or("");
  if (wide.empty() || unicode == nullptr) return std::string(text);
  for (std::size_t at = 0; at < wide.size(); at += sizeof(wint_t)) {
    wint_t letter = 0;
    std::memcpy(&letter, &wide[at], sizeof letter);
    letter = towlower_l(letter, unicode);
    std::memcpy(&wide[at], &letter, sizeof letter);
  }
  return properties::converted(wide, "WCHAR_T", "UTF-8").value_or("");
}

bool within_edits(std::string_view one, std::string_view other, int edits) {
  const std::size_t same = std::ranges::mismatch(one, other).in1 - one.begin();
  one.remove_prefix(same);
  other.remove_prefix(same);
  if (one.empty() || other.empty()) return std::cmp_less_equal(one.size() + other.size(), edits);
  return edits > 0 && (within_edits(one.substr(1), other, edits - 1) ||
                       within_edits(one, other.substr(1), edits - 1) ||
                       within_edits(one.substr(1), other.substr(1), edits - 1));
}

}  // namespace cleave::sync
