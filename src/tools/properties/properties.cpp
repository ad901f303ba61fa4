#include "tools/properties/properties.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "core/base/number.h"
#include "tools/properties/variables.h"

namespace cleave::properties {
namespace {

constexpr std::string_view kBlanks = " \t\f\v";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr int kDeepestInclude = 16;

void skip_blanks(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
}

std::string_view take_line(std::string_view& text) {
  std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  // Files that were joined have one each.
  while (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  skip_blanks(line);
  return line.substr(0, line.find_last_not_of(kBlanks) + 1);
}

bool continues(std::string_view line) {
  return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
}

// A whole run of \uXXXX, since a character may take two of them.
std::string take_unicode(std::string_view& text, const Location& location) {
  constexpr std::size_t kLength = 6;
  std::string units;
  for (; text.starts_with("\\u") && text.size() >= kLength; text.remove_prefix(kLength)) {
    const unsigned unit = number_in<unsigned>(text.substr(2, kLength - 2), 16).value_or(0);
    if (unit == 0) break;
    units += {static_cast<char>(unit >> 8U), static_cast<char>(unit)};
  }
  const std::optional<std::string> characters = converted(units, "UTF-16BE", "UTF-8");
  if (characters && !text.starts_with("\\u")) return *characters;
  throw location.error(R"(a \u escape is malformed)")
      .with_hint(R"(Give four hexadecimal digits, or write a backslash as \\.)");
}

// A key ends before a blank or a separator, and loses every backslash. A value keeps one that
// escapes nothing.
std::string take_text(std::string_view& text, bool is_key, const Location& location) {
  constexpr std::string_view kEscaped = "tnrfb:#=!\\'\"";
  constexpr std::string_view kMeant = "\t\n\r\f\b:#=!\\'\"";
  const std::string_view stops = is_key ? "=: \t\f\v" : "";
  std::string out;
  while (!text.empty() && stops.find(text.front()) == std::string_view::npos) {
    if (text.starts_with("\\u")) {
      out += take_unicode(text, location);
    } else if (text.front() == '\\' && text.size() > 1) {
      const std::size_t known = kEscaped.find(text[1]);
      if (known == std::string_view::npos && !is_key) out += '\\';
      out += known == std::string_view::npos ? text[1] : kMeant[known];
      text.remove_prefix(2);
    } else {
      out += text.front();
      text.remove_prefix(1);
    }
  }
  return out;
}

Property parse_line(std::string_view line, const Location& location) {
  std::string key = take_text(line, true, location);
  const bool has_separator = !line.empty();
  skip_blanks(line);
  if (line.starts_with('=') || line.starts_with(':')) line.remove_prefix(1);
  skip_blanks(line);
  return {std::move(key), take_text(line, false, location), location, has_separator};
}

std::string contents_of(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string text(kLargestPropertiesFile + 1, '\0');
  stream.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (stream) throw Location{file}.error("the file has over {} bytes", kLargestPropertiesFile);
  if (!stream.eof()) throw Location{file}.error("cannot read the file: {}", std::strerror(errno));
  text.resize(stream.gcount());
  return text;
}

void add_file(std::vector<Property>& properties, const std::filesystem::path& file, int depth) {
  for (Property& each : parse_properties(contents_of(file), file)) {
    const bool optional = strcasecmp(each.key.c_str(), "includeoptional") == 0;
    if (!optional && strcasecmp(each.key.c_str(), "include") != 0) {
      properties.push_back(std::move(each));
      continue;
    }
    if (depth == kDeepestInclude) throw each.location.error("the file includes itself");
    const std::filesystem::path other = file.parent_path() / expanded(each, properties);
    if (std::filesystem::exists(other)) {
      add_file(properties, other, depth + 1);
    } else if (!optional) {
      throw each.location.error("there is no file {} to include", other.string());
    }
  }
}

}  // namespace

Error Location::blame(const Error& error) const {
  return Error(error.state(), "{}{}: {}", file, line > 0 ? fmt::format(":{}", line) : "",
               error.message())
      .with_detail("{}", error.detail())
      .with_hint("{}", error.hint());
}

std::optional<std::string> converted(std::string_view text, const char* from, const char* to) {
  std::string out(text.size() * 4, '\0');
  char* source = const_cast<char*>(text.data());
  char* target = out.data();
  std::size_t unread = text.size();
  std::size_t room = out.size();
  iconv_t conversion = iconv_open(to, from);
  iconv(conversion, &source, &unread, &target, &room);
  iconv_close(conversion);
  if (unread != 0) return std::nullopt;
  out.resize(out.size() - room);
  return out;
}

std::string as_utf8(std::string_view text) {
  if (converted(text, "UTF-8", "UTF-16BE")) return std::string(text);
  return converted(text, "ISO-8859-1", "UTF-8").value_or("");
}

std::vector<Property> parse_properties(std::string_view text, const std::string& file) {
  if (text.find('\0') != std::string_view::npos) {
    throw Location{file}
        .error("the file has a zero byte, as UTF-16 has")
        .with_hint("Save it as UTF-8.");
  }
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const std::string whole = as_utf8(text);
  std::vector<Property> properties;
  std::string line;
  Location location{file};
  int number = 0;
  for (std::string_view rest = whole; !rest.empty();) {
    const std::string_view part = take_line(rest);
    ++number;
    // Unlike in Java, also within a continued line.
    if (part.empty() || part.starts_with('#') || part.starts_with('!')) continue;
    if (line.empty()) location.line = number;
    line += part.substr(0, part.size() - (continues(part) ? 1 : 0));
    if (!continues(part)) properties.push_back(parse_line(std::exchange(line, {}), location));
  }
  // Commons Configuration would drop it in silence.
  if (!line.empty()) {
    throw location.error("the line is continued past the end of the file")
        .with_hint(R"(Write a backslash as \\.)");
  }
  return properties;
}

std::vector<Property> read_properties(const std::filesystem::path& file) {
  std::vector<Property> properties;
  add_file(properties, file, 0);
  expand_all(properties);
  return properties;
}

}  // namespace cleave::properties
