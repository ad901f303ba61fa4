#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "archive/partitioner.h"

namespace cleave::archive {

// Finds Maxwell's `ts`, or Debezium's `source.ts_ms` with or without the schema wrapper.
class TimeReader {
 public:
  static constexpr std::size_t kLargestMessage = 32 << 20;

  TimeReader();
  ~TimeReader();

  // Takes any bytes. With a result, no line break in them is inside a JSON string.
  std::optional<Time> read(std::string_view message);

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace cleave::archive
