#include "properties/properties.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <fstream>
#include <optional>

namespace cleave::properties {
namespace {

constexpr std::string_view kBlanks = " \t\f";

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

void skip_blanks(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
}

std::string_view take_line(std::string_view& text) {
  std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  skip_blanks(line);
  return line;
}

bool continues(std::string_view line) {
  return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
}

// A whole run of \uXXXX, since a character may take two of them.
std::string take_unicode(std::string_view& text, const Location& location) {
  constexpr std::size_t kLength = 6;
  std::string units;
  for (; text.starts_with("\\u") && text.size() >= kLength; text.remove_prefix(kLength)) {
    unsigned unit = 0;
    const char* end = text.data() + kLength;
    if (std::from_chars(text.data() + 2, end, unit, 16).ptr != end || unit == 0) break;
    units += {static_cast<char>(unit >> 8U), static_cast<char>(unit)};
  }
  const std::optional<std::string> characters = converted(units, "UTF-16BE", "UTF-8");
  if (characters && !text.starts_with("\\u")) return *characters;
  throw location.error(R"(a \u escape is malformed)")
      .with_hint(R"(Give four hexadecimal digits, or write a backslash as \\.)");
}

// Up to the first unescaped character among `stops`.
std::string take_text(std::string_view& text, std::string_view stops, const Location& location) {
  constexpr std::string_view kLetters = "tnrf";
  constexpr std::string_view kControls = "\t\n\r\f";
  std::string out;
  std::size_t kept = 0;
  while (!text.empty() && stops.find(text.front()) == std::string_view::npos) {
    const bool blank = kBlanks.find(text.front()) != std::string_view::npos;
    if (text.starts_with("\\u")) {
      out += take_unicode(text, location);
    } else if (text.front() == '\\' && text.size() > 1) {
      const std::size_t letter = kLetters.find(text[1]);
      out += letter == std::string_view::npos ? text[1] : kControls[letter];
      text.remove_prefix(2);
    } else {
      out += text.front();
      text.remove_prefix(1);
    }
    if (!blank) kept = out.size();
  }
  out.resize(kept);
  return out;
}

Property parse_line(std::string_view line, const Location& location) {
  if (line.find('\0') != std::string_view::npos) {
    throw location.error("the line has a zero byte").with_hint("Save the file as UTF-8.");
  }
  std::string key = take_text(line, "=: \t\f", location);
  skip_blanks(line);
  if (line.starts_with('=') || line.starts_with(':')) line.remove_prefix(1);
  skip_blanks(line);
  return {std::move(key), take_text(line, "", location), location};
}

}  // namespace

Error Location::blame(const Error& error) const {
  return Error(error.state(), "{}{}: {}", file, line > 0 ? fmt::format(":{}", line) : "",
               error.message())
      .with_detail("{}", error.detail())
      .with_hint("{}", error.hint());
}

std::string as_utf8(std::string_view text) {
  if (converted(text, "UTF-8", "UTF-16BE")) return std::string(text);
  return converted(text, "ISO-8859-1", "UTF-8").value_or("");
}

std::vector<Property> parse_properties(std::string_view text, const std::string& file) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const std::string whole = as_utf8(text);
  std::vector<Property> properties;
  int number = 0;
  for (std::string_view rest = whole; !rest.empty();) {
    std::string_view part = take_line(rest);
    const Location location{file, ++number};
    if (part.empty() || part.starts_with('#') || part.starts_with('!')) continue;
    std::string line;
    for (; continues(part); part = take_line(rest), ++number) {
      line += part.substr(0, part.size() - 1);
    }
    line += part;
    if (!line.empty()) properties.push_back(parse_line(line, location));
  }
  return properties;
}

std::vector<Property> read_properties(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string text(kLargestPropertiesFile + 1, '\0');
  stream.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (stream) throw Location{file}.error("the file has over {} bytes", kLargestPropertiesFile);
  if (!stream.eof()) throw Location{file}.error("cannot read the file: {}", std::strerror(errno));
  text.resize(stream.gcount());
  return parse_properties(text, file);
}

}  // namespace cleave::properties
