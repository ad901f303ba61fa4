#include "cli/kafka_options.h"

#include <cerrno>
#include <cstring>
#include <fstream>

namespace cleave::cli {
namespace {

std::string without_blanks(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(kBlanks) + 1));
}

// The error names the place and not the text, which may be a password.
void add_setting(kafka::Settings& settings, std::string_view text, std::string_view place) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos) throw Error(kWrongUsage, "{} is not NAME=VALUE", place);
  settings[without_blanks(text.substr(0, equals))] = without_blanks(text.substr(equals + 1));
}

}  // namespace

kafka::Settings kafka_settings(const Arguments& arguments) {
  kafka::Settings settings;
  if (const std::optional<std::string> path = arguments.text("--kafka-config")) {
    std::ifstream file(*path);
    std::string line;
    for (int number = 1; std::getline(file, line); ++number) {
      line = without_blanks(line);
      if (line.empty() || line.starts_with('#')) continue;
      add_setting(settings, line, fmt::format("line {} of \"{}\"", number, *path));
    }
    if (!file.eof())
      throw Error(kWrongUsage, "cannot read \"{}\": {}", *path, std::strerror(errno));
  }
  for (const std::string& setting : arguments.all("--kafka")) {
    add_setting(settings, setting, "a value of --kafka");
  }
  return settings;
}

}  // namespace cleave::cli
