#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/change/tuple.h"

namespace cleave::change {

// Reads the rows that COPY TO writes in text format.
class CopyRowReader {
 public:
  explicit CopyRowReader(std::size_t columns) : columns_(columns) {}

  // The values are valid until the next call. Throws when they are not as many as the columns.
  const std::vector<Value>& read(std::string_view line);

 private:
  Value read_field(std::string_view field);

  std::size_t columns_;
  std::string unescaped_;
  std::vector<Value> values_;
};

}  // namespace cleave::change
