#include "tools/format/decode/spatial.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <vector>

#include "tools/format/bytes.h"
#include "tools/format/decode/scalars.h"

namespace cleave::format::decode {
namespace {

using Points = std::vector<std::pair<double, double>>;

// Well-known binary: the byte order, the kind of shape, perhaps an SRID, and the coordinates. Reads
// a point, a line string, or a polygon without holes.
Points points_in(const Json& value, Context& context) {
  constexpr std::uint64_t kPoint = 1;
  constexpr std::uint64_t kPolygon = 3;
  constexpr std::uint64_t kHasSrid = 0x2000'0000;
  std::string_view bytes = bytes_of(value["wkb"], context);
  const bool highest_first = bytes.starts_with('\0');
  const auto take = [&](std::size_t size) {
    if (bytes.size() < size) refuse_for_type(value);
    std::uint64_t number = 0;
    for (std::size_t at = 0; at < size; ++at) {
      number = number << 8U | static_cast<unsigned char>(bytes[highest_first ? at : size - 1 - at]);
    }
    bytes.remove_prefix(size);
    return number;
  };
  take(1);
  const std::uint64_t flagged = take(4);
  if ((flagged & kHasSrid) != 0) take(4);
  const std::uint64_t kind = flagged & ~kHasSrid;
  if (kind < kPoint || kind > kPolygon || (kind == kPolygon && take(4) != 1))
    refuse_for_type(value);
  Points points;
  for (std::uint64_t left = kind == kPoint ? 1 : take(4); left > 0; --left) {
    const auto x = std::bit_cast<double>(take(8));
    points.emplace_back(x, std::bit_cast<double>(take(8)));
  }
  if (!bytes.empty() || points.empty()) refuse_for_type(value);
  return points;
}

void append_points(std::string& out, const Points& points) {
  for (const auto& point : points) {
    if (&point != points.data()) out += ',';
    fmt::format_to(std::back_inserter(out), "({},{})", point.first, point.second);
  }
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
  if (type.is(Family::point)) {
    const Points points = points_in(value, context);
    if (points.size() != 1) refuse_for_type(value);
    return append_points(out, points);
  }
  if (type.is(Family::bytea)) return append_hex(out += "\\x", bytes_of(binary, context));
  if (!type.is(Family::geometry, Family::text)) refuse_for_type(value);
  if (value["srid"].is_number()) out.append("SRID=").append(value["srid"].text).append(";");
  if (has_coordinates && binary.is_null()) {
    fmt::format_to(std::back_inserter(out), "POINT({} {})", x, y);
  } else {
    append_hex(out, bytes_of(binary, context));
  }
}

void append_figure(std::string& out, const Json& value, Context& context) {
  if (const Json& center = value["center"]; center.is_object()) {
    out += fmt::format("<({},{}),{}>", center["x"].text, center["y"].text, value["radius"].text);
    return;
  }
  if (value.find("a") != nullptr) {
    out += fmt::format("{{{},{},{}}}", value["a"].text, value["b"].text, value["c"].text);
    return;
  }
  Points points = points_in(value, context);
  const Json& extensions = value["extensions"];
  const std::string_view kind = extensions["type"].text;
  if (kind == "box" && points.size() == 5) return append_points(out, {points[0], points[2]});
  // A ring ends with its first point again.
  if (kind == "polygon" && points.size() > 1 && points.front() == points.back()) points.pop_back();
  if (kind != "polygon" && kind != "path" && kind != "lseg") refuse_for_type(value);
  const bool closed = kind == "polygon" || extensions["closed"].text == "true";
  append_points(out += closed ? '(' : '[', points);
  out += closed ? ')' : ']';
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

}  // namespace cleave::format::decode
