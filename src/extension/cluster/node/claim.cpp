#include "extension/cluster/node/claim.h"

namespace cleave::extension {

std::string Claim::text() const {
  return fmt::format("{},{},{},{},{},{}", cluster, seat, run, start.text(), pass,
                     static_cast<char>(standing));
}

Claim Claim::parse(std::string_view text) {
  constexpr std::size_t kFields = 6;
  std::vector<std::string> fields(1);
  for (const char letter : text) {
    if (letter == ',') {
      fields.emplace_back();
    } else {
      fields.back() += letter;
    }
  }
  if (fields.size() < kFields || fields[kFields - 1].size() != 1) {
    throw Error(sqlstate::kInvalidParameter, "\"{}\" does not describe a coordinator", text)
        .with_hint("Leave {} to cleave.", kClaimSetting);
  }
  return {fields[0], fields[1],
          fields[2], Lsn::parse(fields[3]),
          fields[4], static_cast<Standing>(fields[kFields - 1].front())};
}

}  // namespace cleave::extension
