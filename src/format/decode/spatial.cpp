#include "format/decode/spatial.h"

#include <algorithm>
#include <bit>
#include <iterator>

#include "format/bytes.h"
#include "format/decode/scalars.h"

namespace cleave::sync::decode {
namespace {

// Well-known binary: the byte order, the kind of shape, perhaps an SRID, and the coordinates.
void append_binary_point(std::string& out, const Json& value, std::string_view bytes) {
  constexpr std::uint64_t kPoint = 1;
  constexpr std::uint64_t kPointWithSrid = 0x2000'0001;
  if (bytes.size() != 21 && bytes.size() != 25) refuse_for_type(value);
  const auto number_at = [&](std::size_t start, std::size_t size) {
    std::uint64_t number = 0;
    for (std::size_t at = 0; at < size; ++at) {
      const char byte = bytes[start + (bytes.front() == 0 ? at : size - 1 - at)];
      number = number << 8U | static_cast<unsigned char>(byte);
    }
    return number;
  };
  if (number_at(1, 4) != (bytes.size() == 21 ? kPoint : kPointWithSrid)) refuse_for_type(value);
  fmt::format_to(std::back_inserter(out), "({},{})",
                 std::bit_cast<double>(number_at(bytes.size() - 16, 8)),
                 std::bit_cast<double>(number_at(bytes.size() - 8, 8)));
}

}  // namespace

void append_spatial(std::string& out, const Json& value, const ValueType& type, Context& context) {
  const std::string_view x = value["x"].text;
  const std::string_view y = value["y"].text;
  const Json& binary = value["wkb"];
  const bool has_coordinates = !x.empty() && !y.empty();
  if (has_coordinates && type.is(Family::point, Family::text)) {
    fmt::format_to(std::back_inserter(out), "({},{})", x, y);
    return;
  }
  if (type.is(Family::point)) return append_binary_point(out, value, bytes_of(binary, context));
  if (type.is(Family::bytea)) return format::append_hex(out += "\\x", bytes_of(binary, context));
  if (!type.is(Family::geometry, Family::text)) refuse_for_type(value);
  if (value["srid"].is_number()) out.append("SRID=").append(value["srid"].text).append(";");
  if (has_coordinates && binary.is_null()) {
    fmt::format_to(std::back_inserter(out), "POINT({} {})", x, y);
  } else {
    format::append_hex(out, bytes_of(binary, context));
  }
}

void append_written_point(std::string& out, std::string_view text) {
  const std::size_t parenthesis = text.find('(');
  if (!text.starts_with("POINT") || parenthesis == std::string_view::npos) {
    out += text;
    return;
  }
  std::ranges::replace_copy(text.substr(parenthesis), std::back_inserter(out), ' ', ',');
}

void append_sparse_vector(std::string& out, const Json& value) {
  const Json& entries = value["vector"];
  if (!value["dimensions"].is_number() || entries.is_null()) refuse_for_type(value);
  out += '{';
  for (const Json& entry : entries) {
    if (out.back() != '{') out += ',';
    if (entries.is_object()) {
      out.append(entry.name).append(":").append(entry.text);
      continue;
    }
    // Kafka Connect writes a map whose keys are not strings as pairs.
    if (entry.size != 2) refuse_for_type(value);
    auto part = entry.begin();
    out.append((*part).text).append(":");
    ++part;
    out += (*part).text;
  }
  out.append("}/").append(value["dimensions"].text);
}

}  // namespace cleave::sync::decode
