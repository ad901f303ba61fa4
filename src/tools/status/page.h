#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cleave::status {

struct GridRow {
  std::vector<std::string> cells;
  // From 0 to 1, drawn after the cells.
  std::optional<double> bar{};
  // Lines below the row.
  std::vector<std::string> notes{};
};

// Lines of at most a given width. Whatever is put on it is made printable.
class Page {
 public:
  explicit Page(int width);

  // Wraps what is too long.
  void line(std::string_view text, int indent = 0);
  // The same after an empty line.
  void heading(std::string_view text);
  // Aligned columns. Bars shrink to fit; where the cells alone are too wide, each row wraps.
  void grid(std::vector<GridRow> rows);

  const std::string& text() const { return text_; }

 private:
  int width_;
  std::string text_;
};

}  // namespace cleave::status
