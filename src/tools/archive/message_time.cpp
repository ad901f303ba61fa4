#include "tools/archive/message_time.h"

#include <simdjson.h>

#include <cmath>

#include "core/base/number.h"

namespace cleave::archive {
namespace {

// On Demand, because the DOM refuses a message for a wide decimal in its row.
namespace json = simdjson::ondemand;

constexpr std::int64_t kThousand = 1000;

// Secor's rule: the unit is the one in which the number is a time after September 2001, or else
// seconds.
std::int64_t unit_by_size(std::int64_t count) {
  constexpr std::int64_t kLeastSeconds = 1'000'000'000;
  std::int64_t unit = 1;
  while (count / unit >= kThousand * kLeastSeconds) unit *= kThousand;
  return unit;
}

// The fields of one message. After an error other than a wrong type, the parser is of no more use.
class Fields {
 public:
  std::optional<Time> usual_time(json::object object, bool outermost) {
    std::optional<Time> secor;
    std::optional<Time> wrapped;
    std::optional<Time> of_connector;
    std::optional<std::int64_t> ts;
    std::optional<bool> ddl;
    for (auto entry : object) {
      json::field field;
      if (broken_ || std::move(entry).get(field)) return std::nullopt;
      const json::raw_json_string key = field.key();
      if (json::object inner; key == "ts") {
        ts = count_in(field.value());
      } else if (key == "type") {
        std::string_view type;
        worked(field.value().get(type));
        ddl = type.starts_with("table-") || type.starts_with("database-");
      } else if (key == "timestamp") {
        secor = time_of(count_in(field.value()));
      } else if (key == "ts_ms") {
        of_connector = time_of(count_in(field.value()), kThousand);
      } else if (key == "source" && worked(field.value().get(inner))) {
        if (const std::optional<Time> time = time_of_source(inner)) {
          settled_ = true;
          return time;
        }
      } else if (outermost && key == "payload" && worked(field.value().get(inner))) {
        wrapped = usual_time(inner, false);
        if (settled_) return wrapped;
      }
      settled_ = ts && ddl;
      if (settled_) break;
    }
    if (broken_) return std::nullopt;
    // Maxwell's DDL has milliseconds, however few.
    if (ts) return ddl.value_or(false) ? time_of(ts, kThousand) : time_of(ts);
    if (secor) return secor;
    return wrapped ? wrapped : of_connector;
  }

  // A name with dots is first looked for as it is.
  std::optional<Time> named_time(json::object object, std::string_view name) {
    std::optional<Time> nested;
    for (auto entry : object) {
      json::field field;
      std::string_view key;
      if (broken_ || std::move(entry).get(field) || field.unescaped_key().get(key)) {
        broken_ = true;
        return std::nullopt;
      }
      if (key == name) return time_of(count_in(field.value()));
      json::object inner;
      if (name.starts_with(key) && name[key.size()] == '.' && worked(field.value().get(inner))) {
        nested = named_time(inner, name.substr(key.size() + 1));
      }
    }
    return nested;
  }

 private:
  bool worked(simdjson::error_code code) {
    broken_ |= code && code != simdjson::INCORRECT_TYPE;
    return !code;
  }

  static std::optional<Time> time_of(std::optional<std::int64_t> count,
                                     std::optional<std::int64_t> unit = std::nullopt) {
    if (!count || *count < 0) return std::nullopt;
    return Time{std::chrono::seconds{*count / unit.value_or(unit_by_size(*count))}};
  }

  // A number, or a string of one, without its fraction.
  std::optional<std::int64_t> count_in(json::value value) {
    std::string_view text = value.raw_json_token();
    const std::size_t end = text.find_last_not_of(" \t\r\n");
    text = text.substr(0, end + 1);
    if (text.starts_with('"') && !worked(value.get(text))) return std::nullopt;
    if (const auto whole = number_in<std::int64_t>(text)) return whole;
    if (const auto real = number_in<double>(text); real && std::abs(*real) < 0x1p63)
      return std::floor(*real);
    return std::nullopt;
  }

  // Before 1.0, each of Debezium's connectors had a field of its own.
  std::optional<Time> time_of_source(json::object source) {
    std::optional<Time> older;
    for (auto entry : source) {
      json::field field;
      if (broken_ || std::move(entry).get(field)) {
        broken_ = true;
        return std::nullopt;
      }
      const json::raw_json_string key = field.key();
      if (key == "ts_ms") return time_of(count_in(field.value()), kThousand);
      if (key == "ts_sec" || key == "ts_usec" || key == "sec") {
        // A snapshot has zero.
        if (const auto count = count_in(field.value()); count > 0) older = time_of(count);
      }
    }
    return older;
  }

  // Whether Debezium's or Maxwell's time is found, after which no other field counts.
  bool settled_ = false;
  bool broken_ = false;
};

}  // namespace

struct TimeReader::Parser {
  json::parser parser;
  std::string padded;
  std::optional<std::string> field;
};

TimeReader::TimeReader(const std::optional<std::string>& field)
    : parser_(std::make_unique<Parser>()) {
  parser_->field = field;
}

TimeReader::~TimeReader() = default;

std::optional<Time> TimeReader::read(std::string_view message) {
  if (message.size() > kLargestMessage) return std::nullopt;
  std::string& padded = parser_->padded;
  padded.resize(std::max(padded.size(), message.size() + simdjson::SIMDJSON_PADDING));
  message.copy(padded.data(), message.size());
  padded[message.size()] = ' ';
  json::document document;
  json::object object;
  if (parser_->parser.iterate(padded.data(), message.size(), padded.size()).get(document) ||
      document.get_object().get(object)) {
    return std::nullopt;
  }
  return parser_->field ? Fields().named_time(object, *parser_->field)
                        : Fields().usual_time(object, true);
}

}  // namespace cleave::archive
