#include "core/base/version.h"

#include <cstring>
#include <string>

namespace cleave {

std::string_view version() { return CLEAVE_VERSION; }

bool is_newer_version(std::string_view other) {
  return strverscmp(std::string{other}.c_str(), CLEAVE_VERSION) > 0;
}

}  // namespace cleave
