#include "tools/status/page.h"

#include <algorithm>
#include <cmath>

#include "tools/status/glyphs.h"

namespace cleave::status {
namespace {

constexpr int kNarrowestPage = 16;
constexpr int kIndent = 2;
constexpr int kGap = 2;
constexpr int kShortestBar = 5;
constexpr int kLongestBar = 30;

std::string bar_of(double share, int length) {
  const auto filled = std::lround(std::clamp(share, 0.0, 1.0) * length);
  return std::string(filled, '#') + std::string(length - filled, '.');
}

}  // namespace

Page::Page(int width) : width_(std::max(width, kNarrowestPage)) {}

void Page::line(std::string_view text, int indent) {
  const std::string shown = printable(text);
  std::string_view rest = shown;
  for (int margin = indent; !rest.empty(); margin = indent + kIndent) {
    std::string_view part = prefix_within(rest, width_ - margin);
    if (part.size() < rest.size() && rest[part.size()] != ' ') {
      if (const std::size_t blank = part.rfind(' '); blank != 0) part = part.substr(0, blank);
    }
    text_.append(margin, ' ').append(part.substr(0, part.find_last_not_of(' ') + 1)) += '\n';
    rest.remove_prefix(std::min(rest.find_first_not_of(' ', part.size()), rest.size()));
  }
}

void Page::heading(std::string_view text) {
  text_ += '\n';
  line(text);
}

void Page::grid(std::vector<GridRow> rows) {
  std::vector<int> widths;
  for (GridRow& row : rows) {
    widths.resize(std::max(widths.size(), row.cells.size()));
    for (std::size_t column = 0; column < row.cells.size(); ++column) {
      row.cells[column] = printable(row.cells[column]);
      widths[column] = std::max(widths[column], width_of(row.cells[column]));
    }
  }
  int room = width_ - kIndent;
  for (const int width : widths) room -= width + kGap;
  const bool aligned = room + kGap >= 0;
  for (const GridRow& row : rows) {
    std::string text;
    for (std::size_t column = 0; column < row.cells.size(); ++column) {
      const std::string& cell = row.cells[column];
      text.append(cell).append(kGap + (aligned ? widths[column] - width_of(cell) : 0), ' ');
    }
    if (row.bar && room >= kShortestBar) text += bar_of(*row.bar, std::min(room, kLongestBar));
    line(text, kIndent);
    for (const std::string& note : row.notes) line(note, 2 * kIndent);
  }
}

}  // namespace cleave::status
