#pragma once

#include "extension/pg/guard.h"

namespace cleave::extension::remote {

// The settings of applications and extensions that the functions given to workers can read: those
// that their bodies name, and the thresholds behind pg_trgm's operators. Cached, and mostly empty.
const std::set<std::string>& named_settings();
// For the statement that has just given workers a function.
void forget_named_settings();

}  // namespace cleave::extension::remote
