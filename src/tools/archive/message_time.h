#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tools/archive/partitioner.h"

namespace cleave::archive {

// Finds Debezium's `source.ts_ms`, Maxwell's `ts` or Secor's `timestamp`, with or without the
// schema wrapper; or else only the field that the user names.
class TimeReader {
 public:
  static constexpr std::size_t kLargestMessage = 32 << 20;

  explicit TimeReader(const std::optional<std::string>& field = std::nullopt);
  ~TimeReader();

  // Takes any bytes. With a result, no line break in them is inside a JSON string.
  std::optional<Time> read(std::string_view message);

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace cleave::archive
