#include "tools/status/screen.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <system_error>

#include "core/base/error.h"

namespace cleave::status {
namespace {

// Zeros unless the output is a terminal that knows its size.
winsize window() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size : winsize{};
}

bool can_redraw() {
  const char* kind = std::getenv("TERM");
  return window().ws_row > 1 && kind != nullptr && std::string_view(kind) != "dumb";
}

}  // namespace

int screen_width() {
  const int columns = window().ws_col;
  return columns > 0 ? columns : std::numeric_limits<std::int16_t>::max();
}

bool print_text(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) {
    return true;
  }
  if (errno == EPIPE) return false;
  throw Error(sqlstate::kIoError, "cannot write to standard output: {}",
              std::generic_category().message(errno));
}

bool print_frame(std::string_view text) {
  if (!can_redraw()) return print_text(fmt::format("{}\n", text));
  std::size_t end = 0;
  for (int rows = window().ws_row; rows > 1 && end < text.size(); --rows) {
    end = std::min(text.find('\n', end), text.size() - 1) + 1;
  }
  const auto hidden = std::ranges::count(text.substr(end), '\n');
  return print_text(fmt::format("\x1b[H\x1b[J{}{}", text.substr(0, end),
                                hidden > 0 ? fmt::format("({} more lines)", hidden) : ""));
}

}  // namespace cleave::status
