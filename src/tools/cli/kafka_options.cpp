#include "tools/cli/kafka_options.h"

#include "tools/properties/properties.h"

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
    try {
      for (const properties::Property& each : properties::read_properties(*path)) {
        if (each.is_variable && each.key.find('.') == std::string::npos) continue;
        // A word on a line of its own may be a password that has slipped there.
        if (!each.has_separator) throw each.location.error("the line is not NAME=VALUE");
        settings[each.key] = each.value;
      }
    } catch (const Error& error) {
      throw Error(kWrongUsage, "{}", error.message()).with_hint("{}", error.hint());
    }
  }
  for (const std::string& setting : arguments.all("--kafka")) {
    add_setting(settings, setting, "a value of --kafka");
  }
  return settings;
}

}  // namespace cleave::cli
