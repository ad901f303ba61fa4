#include "tools/program/report.h"

#include <cstdio>

namespace cleave::program {
namespace {

// A log that cannot be written is no reason to stop, so fmt::print, which throws, is not used.
void print_line(std::string_view label, std::string_view text) {
  if (!text.empty()) std::fputs(fmt::format("cleave: {}{}\n", label, text).c_str(), stderr);
}

}  // namespace

void report_progress(std::string_view message) { print_line("", message); }

void report_warning(std::string_view message) { print_line("warning: ", message); }

void report_error(const Error& error) {
  print_line("error: ", error.message());
  print_line("detail: ", error.detail());
  print_line("hint: ", error.hint());
}

}  // namespace cleave::program
