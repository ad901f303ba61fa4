#pragma once

// What the program tells its user, on standard error.

#include <string_view>

#include "core/base/error.h"

namespace cleave::program {

void report_progress(std::string_view message);
void report_warning(std::string_view message);
void report_error(const Error& error);

}  // namespace cleave::program
