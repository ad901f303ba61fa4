#pragma once

#include <string>

#include "core/base/error.h"
#include "tools/status/status.h"

namespace cleave::status {

// One object on one line, with its newline.
std::string as_json(const Status& status);
std::string as_json(const Error& error);

}  // namespace cleave::status
