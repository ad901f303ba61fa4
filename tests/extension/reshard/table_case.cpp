#include "extension/reshard/table_case.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <stdexcept>

namespace cleave::test {
namespace {

std::filesystem::path folder() { return "tests/cases/tables"; }

void read_header(const std::string& line, std::string_view prefix, std::string& value) {
  if (line.starts_with(prefix)) value = line.substr(prefix.size());
}

void read_header(const std::string& line, std::string_view prefix, int& value) {
  if (line.starts_with(prefix)) value = std::stoi(line.substr(prefix.size()));
}

}  // namespace

std::vector<std::string> TableCase::names() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder())) {
    if (entry.path().extension() == ".sql") names.push_back(entry.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

TableCase TableCase::read(const std::string& name) {
  TableCase parsed;
  std::string section;
  std::string setup;
  std::ifstream file(folder() / (name + ".sql"));
  for (std::string line; std::getline(file, line);) {
    if (line == "-- setup" || line == "-- during" || line == "-- after") {
      section = line;
    } else if (section.empty()) {
      read_header(line, "-- table: ", parsed.table);
      read_header(line, "-- key: ", parsed.key);
      read_header(line, "-- since: ", parsed.since);
      read_header(line, "-- until: ", parsed.until);
      parsed.one_node_only |= line == "-- nodes: one";
    } else if (section == "-- setup") {
      setup += line + '\n';
    } else if (!line.empty()) {
      (section == "-- during" ? parsed.during : parsed.after).push_back(Sql::verbatim(line));
    }
  }
  if (setup.empty()) throw std::runtime_error("case " + name + " has no setup");
  parsed.setup = Sql::verbatim(setup);
  return parsed;
}

}  // namespace cleave::test
