#include "tools/sync/config/mappings.h"

#include <algorithm>

namespace cleave::sync {
namespace {

std::filesystem::path find_file(const std::string& source, const Location& named_at) {
  const std::string name = source + ".properties";
  const std::filesystem::path folder = std::filesystem::path(named_at.file).parent_path();
  const std::filesystem::path etc = "etc";
  for (const std::filesystem::path& file : {folder / name, etc / name, folder / etc / name}) {
    if (std::filesystem::exists(file)) return file;
  }
  throw named_at.error("source \"{}\" has no mapping file", source)
      .with_hint("Put {} beside the configuration file, or in etc/.", name);
}

// Takes one part of a name off the text. False when there is none.
bool take_part(std::string_view& text, std::string& exact, std::string& folded) {
  const bool quoted = text.starts_with('"');
  if (!quoted) {
    exact = text.substr(0, text.find('.'));
    text.remove_prefix(exact.size());
  }
  while (quoted && text.starts_with('"')) {
    const std::size_t end = text.find('"', 1);
    if (end == std::string_view::npos) return false;
    exact += text.substr(1, end - 1);
    text.remove_prefix(end + 1);
    if (text.starts_with('"')) exact += '"';
  }
  folded = exact;
  for (char& letter : folded) {
    if (!quoted && letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return !exact.empty();
}

std::optional<TypedName> parse_name(std::string_view text, const Location& location) {
  TypedName name{{}, {}, location};
  if (!take_part(text, name.exact.schema, name.folded.schema) || !text.starts_with('.')) return {};
  text.remove_prefix(1);
  if (!take_part(text, name.exact.name, name.folded.name) || !text.empty()) return {};
  return name;
}

// Messages have the bare names, whichever quotes the source's SQL puts around them.
std::string source_table_in(const Property& line) {
  const std::size_t dot = line.key.find('.');
  std::string name;
  for (std::string part : {line.key.substr(0, dot), line.key.substr(dot + 1)}) {
    for (const std::string_view quotes : {"``", "\"\"", "''", "[]"}) {
      if (part.size() > 2 && part.front() == quotes.front() && part.back() == quotes.back()) {
        part = part.substr(1, part.size() - 2);
      }
    }
    name += (name.empty() ? "" : ".") + part;
  }
  if (name.find_first_of("*?%`\"") == std::string::npos) return name;
  throw line.location.error("no message is of a table named {}", line.key)
      .with_hint("There are no patterns. Give each table a line: DATABASE.TABLE = SCHEMA.TABLE.");
}

// Pasted from a web page, these would make a name that no message ever matches.
void refuse_unseen_characters(const Property& line) {
  for (const char* unseen : {"\u00a0", "\u00ad", "\u200b", "\u200c", "\u200d", "\u200e", "\u200f",
                             "\u202f", "\u2060", "\u3000", "\ufeff"}) {
    if ((line.key + line.value).find(unseen) == std::string::npos) continue;
    throw line.location
        .error("the line has a no-break space, or another character that does not show")
        .with_hint("Type it again.");
  }
}

}  // namespace

std::vector<Mapping> read_mappings(const std::string& source, const Location& named_at) {
  const std::filesystem::path file = find_file(source, named_at);
  std::vector<Mapping> mappings;
  std::map<std::string, Property> seen;
  for (const Property& line : properties::read_properties(file)) {
    if (line.is_variable && line.key.find('.') == std::string::npos) continue;
    refuse_unseen_characters(line);
    const std::optional<TypedName> target = parse_name(line.value, line.location);
    if (!target || std::ranges::count(line.key, '.') != 1 || line.key.starts_with('.') ||
        line.key.ends_with('.')) {
      throw line.location.error("the line is not DATABASE.TABLE = SCHEMA.TABLE");
    }
    const auto [first, is_new] = seen.emplace(source_table_in(line), line);
    if (is_new) mappings.push_back({first->first, "", *target});
    if (first->second.value == line.value) continue;
    throw line.location.error("\"{}\" has another target on line {}", line.key,
                              first->second.location.line);
  }
  if (mappings.empty()) throw Location{file}.error("the file maps no table");
  return mappings;
}

}  // namespace cleave::sync
