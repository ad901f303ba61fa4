#include "archive/message_time.h"

#include <simdjson.h>

namespace cleave::archive {
namespace {

// On Demand, because the DOM refuses a message for a wide decimal in its row.
namespace json = simdjson::ondemand;

Time from_milliseconds(std::int64_t count) {
  return Time{std::chrono::floor<std::chrono::seconds>(std::chrono::milliseconds{count})};
}

// After any other error the parser must not be used again.
bool is_harmless(simdjson::error_code code) { return code == simdjson::INCORRECT_TYPE; }

std::optional<Time> time_in(json::object object, bool outermost) {
  std::optional<std::int64_t> ts;
  std::optional<bool> ddl;
  for (auto entry : object) {
    json::field field;
    if (std::move(entry).get(field)) return std::nullopt;
    const json::raw_json_string key = field.key();
    simdjson::error_code code = simdjson::SUCCESS;
    if (key == "ts") {
      if (field.value().get(ts.emplace())) return std::nullopt;
    } else if (key == "type") {
      std::string_view type;
      code = field.value().get(type);
      ddl = type.starts_with("table-") || type.starts_with("database-");
    } else if (key == "source" || (outermost && key == "payload")) {
      json::object inner;
      code = field.value().get(inner);
      if (!code && key == "payload") return time_in(inner, false);
      if (!code) {
        std::int64_t milliseconds = 0;
        if (inner.find_field("ts_ms").get(milliseconds)) break;
        return from_milliseconds(milliseconds);
      }
    }
    if (code && !is_harmless(code)) return std::nullopt;
    if (ts && ddl) break;
  }
  if (!ts) return std::nullopt;
  return ddl.value_or(false) ? from_milliseconds(*ts) : Time{std::chrono::seconds{*ts}};
}

}  // namespace

struct TimeReader::Parser {
  json::parser parser;
  std::string padded;
};

TimeReader::TimeReader() : parser_(std::make_unique<Parser>()) {}
TimeReader::~TimeReader() = default;

std::optional<Time> TimeReader::read(std::string_view message) {
  if (message.size() > kLargestMessage) return std::nullopt;
  std::string& padded = parser_->padded;
  padded.assign(message).append(simdjson::SIMDJSON_PADDING, ' ');
  json::document document;
  json::object object;
  if (parser_->parser.iterate(padded.data(), message.size(), padded.size()).get(document) ||
      document.get_object().get(object)) {
    return std::nullopt;
  }
  return time_in(object, true);
}

}  // namespace cleave::archive
