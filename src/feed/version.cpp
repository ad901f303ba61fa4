#include "feed/version.h"

namespace cleave::feed {

std::string_view version() { return CLEAVE_VERSION; }

}  // namespace cleave::feed
