#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/bytes.h"

namespace cleave::change {

struct Value {
  // `unchanged` stands for a large value that an update left alone: the WAL does not have it.
  enum class Kind : char { null = 'n', unchanged = 'u', text = 't', binary = 'b' };

  Kind kind = Kind::null;
  std::string_view bytes;

  bool operator==(const Value&) const = default;
};

// A view of a row in pgoutput's encoding: a column count, then each value.
class Tuple {
 public:
  // Takes one tuple off the reader, checking its structure.
  static Tuple read(ByteReader& reader);
  static std::string encode(const std::vector<Value>& values);

  // For bytes that encode() made, or that bytes() returned.
  explicit Tuple(std::string_view bytes) : bytes_(bytes) {}

  std::string_view bytes() const { return bytes_; }
  // Replaces the contents of `values`, so that a caller can reuse the memory.
  void decode(std::vector<Value>& values) const;
  Value at(std::size_t column) const;
  bool has_unchanged() const;
  // Encodes this row with the earlier one's values in place of those that it leaves unchanged.
  // If that may be `only_key`, its nulls stand for the other columns, and are not taken.
  std::string completed_from(Tuple earlier, bool only_key = false) const;

 private:
  std::string_view bytes_;
};

}  // namespace cleave::change
