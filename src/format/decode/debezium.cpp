#include "format/decode/debezium.h"

#include <algorithm>
#include <charconv>

#include "format/decode/envelope.h"
#include "format/decode/fields.h"
#include "format/decode/mongodb.h"
#include "format/decode/placeholder.h"

namespace cleave::sync::decode {
namespace {

constexpr Json kNull;

// A heartbeat, a change of the schema or the bound of a transaction.
bool is_notice(const Json& message) {
  const std::string_view status = message["status"].text;
  return (message.size == 1 && message.find("ts_ms") != nullptr) ||
         (message["source"].is_object() &&
          (message.find("ddl") != nullptr || message.find("tableChanges") != nullptr)) ||
         ((status == "BEGIN" || status == "END") && message.find("event_count") != nullptr);
}

Origin origin_of(const Json& message) {
  if (DocumentReader::recognizes(message)) return Origin::mongodb;
  const Json& source = message["source"];
  const std::string_view connector = source["connector"].text;
  if (connector == "mysql" || connector == "mariadb") return Origin::debezium_mysql;
  const bool from_cleave = source.find("commit_lsn") != nullptr && source.find("node") != nullptr;
  return from_cleave ? Origin::cleave : Origin::debezium;
}

template <class Number>
Number number_in(const Json& source, std::string_view name) {
  const std::string_view text = source[name].text;
  Number number{};
  if (std::from_chars(text.begin(), text.end(), number).ec == std::errc{}) return number;
  throw Error(kUnreadable, "the message has no number in \"source.{}\"", name);
}

Stamp stamp_in(const Json& source) {
  return {NodeId{number_in<NodeId::Value>(source, "node")},
          Lsn{number_in<std::uint64_t>(source, "commit_lsn")},
          number_in<std::uint64_t>(source, "index")};
}

// What Debezium puts in a NOT NULL column for which the server has logged no old value.
bool may_be_filler(const Field& field) {
  if (!field.has_value()) return true;
  const std::string_view text = field.value->text;
  return text.empty() || text == "0" || text == "0.0" || text == "false" || text == "AA==" ||
         text.starts_with("1970-01-01");
}

class DebeziumDecoder final : public Decoder {
 public:
  DebeziumDecoder(const Shape& shape, const DecoderOptions& options)
      : shape_(shape),
        context_{Origin::debezium, options.decimals, options.binaries},
        placeholder_(options.unavailable_value),
        columns_(shape),
        key_columns_(shape),
        tuples_(shape, context_),
        documents_(shape, tuples_) {}

  Decoded decode(std::optional<std::string_view> key,
                 std::optional<std::string_view> value) override {
    if (!value || value->empty()) return {};
    const Payload message = values_.read(*value);
    const std::string_view operation = message.json["op"].text;
    const Json& source_time = message.json["source"]["ts_ms"];
    Decoded decoded;
    decoded.time = moment_of(source_time.is_null() ? message.json["ts_ms"] : source_time, 1);
    if (message.json.is_null() || operation == "m") return decoded;
    if (operation.empty()) {
      if (is_notice(message.json)) return decoded;
      throw Error(kUnreadable, "the message is not a change from Debezium: it has no \"op\"")
          .with_hint("Use the JSON converter, and no transformation that flattens events.");
    }
    key_ = key.value_or("");
    decoded.table = &shape_;
    context_.origin = origin_of(message.json);
    decoded.event = event_of(message, operation);
    if (context_.origin != Origin::cleave) return decoded;
    if (message.json["source"].find("index") != nullptr)
      decoded.stamp = stamp_in(message.json["source"]);
    if (decoded.stamp && operation == "c" && decoded.event.old_key) decoded.half = Half::arriving;
    if (decoded.stamp && operation == "d" && std::ranges::any_of(before_, &Field::unchanged))
      decoded.half = Half::leaving;
    return decoded;
  }

 private:
  Event event_of(const Payload& message, std::string_view operation) {
    Event event;
    event.truncates = operation == "t";
    if (event.truncates) return event;
    if (operation != "c" && operation != "r" && operation != "u" && operation != "d") {
      throw Error(kUnreadable, "the message has the unknown operation {}", excerpt(operation));
    }
    if (context_.origin == Origin::mongodb) {
      return documents_.read(message.json,
                             DocumentReader::needs_key(message.json) ? read_key().json : kNull);
    }
    if (operation != "d") return upsert(message, operation);
    take(message, "before", before_, true);
    complete_key(before_);
    if (context_.origin == Origin::debezium) require_true_key();
    event.old_key = tuples_.key(before_);
    return event;
  }

  Event upsert(const Payload& message, std::string_view operation) {
    if (!message.json["after"].is_object()) {
      throw Error(kUnreadable, "the message has no row in \"after\"");
    }
    const bool has_before = message.json["before"].is_object();
    // Where no value can be unchanged, one that looks so is the row's own.
    const bool is_whole = operation == "r" || context_.origin == Origin::debezium_mysql ||
                          (context_.origin == Origin::cleave && operation == "c" && !has_before);
    take(message, "after", after_, !is_whole);
    require_every_column();
    complete_key(after_);
    Event event;
    event.row = tuples_.row(after_);
    // The insert of a changed key names the old row only for the sake of its values.
    if (has_before && (operation == "u" || std::ranges::any_of(after_, &Field::unchanged))) {
      take(message, "before", before_, !is_whole);
      if (tuples_.has_key(before_)) event.old_key = tuples_.key_if_changed(before_, after_);
    }
    return event;
  }

  void take(const Payload& message, std::string_view image, Fields& fields, bool may_be_partial) {
    columns_.match(message.json[image], message.schema.field(image), fields);
    for (std::size_t column = 0; may_be_partial && column < fields.size(); ++column) {
      fields[column].unchanged = is_placeholder(fields[column], shape_.columns[column]);
    }
  }

  bool is_placeholder(const Field& field, const TargetColumn& column) {
    try {
      return field.has_value() &&
             placeholder_.matches(*field.value, *field.encoding, *column.type, context_);
    } catch (const Error& error) {
      throw in_column(column, error);
    }
  }

  void require_every_column() const {
    for (std::size_t column = 0; column < after_.size(); ++column) {
      if (after_[column].value != nullptr) continue;
      throw Error(kUnreadable, "the message has no field for column \"{}\"",
                  shape_.columns[column].name)
          .with_hint("Rename or drop the column, or have the connector send it.");
    }
  }

  // The target's key may be wider than the source's, and a delete by a filler would find no row.
  void require_true_key() {
    bool doubtful = false;
    for (std::size_t column = 0; column < before_.size(); ++column) {
      doubtful |= shape_.columns[column].in_key && may_be_filler(before_[column]);
    }
    if (!doubtful) return;
    const Payload key = read_key();
    if (!key.json.is_object()) return;
    key_columns_.match(key.json, key.schema, from_key_);
    const TargetColumn* made_up = nullptr;
    for (std::size_t column = 0; column < before_.size(); ++column) {
      if (from_key_[column].value != nullptr) continue;
      if (!may_be_filler(before_[column])) return;
      if (shape_.columns[column].in_key) made_up = &shape_.columns[column];
    }
    if (made_up == nullptr) return;
    throw Error(kUnreadable, "a delete does not give column \"{}\" of the target's key",
                made_up->name)
        .with_hint("Give the source table REPLICA IDENTITY FULL, or the target's primary key.");
  }

  // The message's key is read only when the row lacks a part of it.
  void complete_key(Fields& fields) {
    if (tuples_.has_key(fields)) return;
    const Payload key = read_key();
    key_columns_.match(key.json, key.schema, from_key_);
    for (std::size_t column = 0; column < fields.size(); ++column) {
      const TargetColumn& target = shape_.columns[column];
      const Field& field = from_key_[column];
      if (target.in_key && !fields[column].has_value() && field.has_value() &&
          !is_placeholder(field, target)) {
        fields[column] = field;
      }
    }
  }

  Payload read_key() { return key_.empty() ? Payload{kNull, no_schema()} : keys_.read(key_); }

  const Shape& shape_;
  Context context_;
  Placeholder placeholder_;
  ColumnMatcher columns_;
  ColumnMatcher key_columns_;
  TupleWriter tuples_;
  DocumentReader documents_;
  EnvelopeReader values_;
  EnvelopeReader keys_;
  std::string_view key_;
  Fields before_;
  Fields after_;
  Fields from_key_;
};

}  // namespace

std::unique_ptr<Decoder> debezium_decoder(const Shape& shape, const DecoderOptions& options) {
  return std::make_unique<DebeziumDecoder>(shape, options);
}

}  // namespace cleave::sync::decode
