#pragma once

// Writes what parse_message() reads. Fields that it skips are left empty.

#include <string>

#include "core/change/message.h"

namespace cleave::change {

void write_message(const Message& message, std::string& out);

}  // namespace cleave::change
