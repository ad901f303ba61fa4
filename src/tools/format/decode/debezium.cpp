#include "tools/format/decode/debezium.h"

#include <algorithm>
#include <charconv>

#include "tools/format/decode/envelope.h"
#include "tools/format/decode/fields.h"
#include "tools/format/decode/mongodb.h"
#include "tools/format/decode/placeholder.h"

namespace cleave::format::decode {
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

// The members of `source` that matter here, found in one pass.
struct Source {
  explicit Source(const Json& source) {
    if (!source.is_object()) return;
    for (const Json& member : source) {
      const std::string_view name = member.name;
      if (name == "ts_ms") time = &member;
      if (name == "connector") connector = member.text;
      if (name == "stream" && member.is_string()) stream = &member;
      if (name == "db") database = member.text;
      if (name == "schema" && member.is_string()) schema = member.text;
      if ((name == "table" || name == "collection") && member.is_string()) table = member.text;
      if (name == "lsn") lsn = member.text;
      if (name == "txId") transaction = member.text;
      if (name == "node") node = &member;
      if (name == "commit_lsn") commit = &member;
      if (name == "index" && !member.is_null()) index = &member;
      if (name == "unchanged") unchanged = &member;
      if (name == "encodings" && member.is_object()) encodings = &member;
    }
  }

  const Json* time = &kNull;
  std::string_view connector;
  std::string_view database;
  std::string_view schema;
  std::string_view table;
  std::string_view lsn;
  std::string_view transaction;
  // Only cleave stream writes these.
  const Json* stream = nullptr;
  const Json* node = nullptr;
  const Json* commit = nullptr;
  const Json* index = nullptr;
  const Json* unchanged = nullptr;
  const Json* encodings = nullptr;
};

Origin origin_of(const Json& message, const Source& source) {
  if (source.commit != nullptr && source.node != nullptr) return Origin::cleave;
  if (source.connector == "mysql" || source.connector == "mariadb") return Origin::debezium_mysql;
  return DocumentReader::recognizes(message) ? Origin::mongodb : Origin::debezium;
}

template <class Number>
Number number_in(const Json& member, int base = 10) {
  Number number{};
  if (std::from_chars(member.text.begin(), member.text.end(), number, base).ec == std::errc{})
    return number;
  throw Error(kUnreadable, "the message has no number in \"source.{}\"", member.name);
}

Stamp stamp_in(const Source& source) {
  return {NodeId{number_in<NodeId::Value>(*source.node)},
          Lsn{number_in<std::uint64_t>(*source.commit)}, number_in<std::uint64_t>(*source.index),
          source.stream != nullptr ? number_in<std::uint64_t>(*source.stream, 16) : 0};
}

bool has_string(const Json& array, std::string_view text) {
  for (const Json& element : array) {
    if (element.text == text) return true;
  }
  return false;
}

// In a NOT NULL column for which the server has logged no old value, Debezium puts the column's
// default or its type's zero. So any value could be made up, unless the schema lets it be null.
bool may_be_filler(const Field& field) {
  return !field.has_value() || !field.encoding->null_by_default;
}

bool is_zero(const Field& field) {
  if (!field.has_value()) return true;
  const std::string_view text = field.value->text;
  return field.value->size == 0 &&
         (text.find_first_not_of("0.-") == std::string_view::npos || text == "false" ||
          text == "AA==" || text.starts_with("1970-01-01"));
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
        old_rows_(shape, context_),
        documents_(shape, tuples_) {}

  Decoded decode(std::optional<std::string_view> key,
                 std::optional<std::string_view> value) override {
    if (!value || value->empty()) return {};
    const Payload message = values_.read(*value);
    const std::string_view operation = message.json["op"].text;
    source_ = Source(message.json["source"]);
    const Json& source_time = *source_.time;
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
    context_.origin = origin_of(message.json, source_);
    context_.dropped_nul = false;
    surplus_.clear();
    absent_.clear();
    decoded.event = event_of(message, operation);
    decoded.is_document = context_.origin == Origin::mongodb && decoded.event.row;
    decoded.surplus = decoded.is_document ? documents_.surplus() : surplus_;
    decoded.absent = decoded.is_document ? documents_.absent() : absent_;
    decoded.source_space = source_.schema.empty() ? source_.database : source_.schema;
    decoded.source_table = source_.table;
    decoded.spells_nulls = true;
    decoded.dropped_nul = context_.dropped_nul;
    if (context_.origin == Origin::debezium && (operation == "c" || operation == "d")) {
      std::uint64_t position = 0;
      std::from_chars(source_.lsn.begin(), source_.lsn.end(), position);
      decoded.event.position = Lsn{position};
      decoded.event.arrives = operation == "c" && position != 0 && position == deleted_at_;
      if (operation == "d") deleted_at_ = position;
      decoded.event.inherits = operation == "c" && position != 0 && !decoded.event.old_key &&
                               std::ranges::any_of(after_, &Field::unchanged);
    }
    decoded.hides_identity =
        context_.origin == Origin::debezium && source_.connector == "postgresql";
    if (decoded.hides_identity && operation != "r" && operation != "t")
      place_in_transaction(message, decoded.event);
    if (context_.origin != Origin::cleave) return decoded;
    if (source_.index != nullptr) decoded.stamp = stamp_in(source_);
    if (decoded.stamp && operation == "c" && decoded.event.old_key) decoded.half = Half::arriving;
    if (decoded.stamp && operation == "d" && std::ranges::any_of(before_, &Field::unchanged))
      decoded.half = Half::leaving;
    return decoded;
  }

  std::vector<std::string> key_fields(std::string_view key) override {
    std::vector<std::string> names;
    if (key.empty()) return names;
    // With a reader of its own, so that the last result of decode() stays valid.
    EnvelopeReader reader;
    const Json& fields = reader.read(key).json;
    if (!fields.is_object()) return names;
    for (const Json& field : fields) names.emplace_back(field.name);
    return names;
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
    event.needs_lookup =
        context_.origin == Origin::debezium && (doubt_wider_key() || doubt_zero_key());
    event.old_key = tuples_.key(before_);
    return event;
  }

  void place_in_transaction(const Payload& message, Event& event) {
    std::uint64_t transaction = 0;
    std::from_chars(source_.transaction.begin(), source_.transaction.end(), transaction);
    event.transaction = static_cast<std::uint32_t>(transaction);
    if (transaction == 0 || event.creates || !message.json["before"].is_object()) return;
    for (Field& field : before_) field.doubtful = false;
    try {
      event.before = old_rows_.row(before_);
    } catch (const Error&) {
      // What cannot be read is a filler, and so the source has not logged the row.
      event.before.reset();
    }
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
    surplus_.assign(columns_.surplus().begin(), columns_.surplus().end());
    complete_key(after_);
    for (std::size_t column = 0; column < after_.size(); ++column) {
      if (after_[column].value == nullptr) absent_.push_back(column);
    }
    Event event;
    event.creates = operation != "u";
    event.row = tuples_.row(after_);
    // The insert of a changed key names the old row only for the sake of its values.
    if (has_before && (operation == "u" || std::ranges::any_of(after_, &Field::unchanged))) {
      take(message, "before", before_, !is_whole);
      if (tuples_.has_key(before_)) event.old_key = tuples_.key_if_changed(before_, after_);
    }
    return event;
  }

  void take(const Payload& message, std::string_view image, Fields& fields, bool may_be_partial) {
    columns_.match(message.json[image], or_encodings(message.schema.field(image)), fields);
    // Where a message lists its unchanged values, any other that looks like one is the row's own.
    const Json* listed = context_.origin == Origin::cleave ? source_.unchanged : nullptr;
    if (!may_be_partial || (listed != nullptr && listed->size == 0)) return;
    for (std::size_t column = 0; column < fields.size(); ++column) {
      Field& field = fields[column];
      field.unchanged = is_placeholder(field, shape_.columns[column]) &&
                        (listed == nullptr || has_string(*listed, field.value->name));
    }
  }

  const Encoding& or_encodings(const Encoding& schema) {
    const Json* names = source_.encodings;
    if (schema.kind != Encoding::Kind::unstated || names == nullptr) return schema;
    scratch_.clear();
    for (const Json& each : *names)
      scratch_.append(each.name).append(1, '\0').append(each.text) += '\0';
    if (scratch_ != encodings_text_) {
      encodings_ = read_encodings(*names);
      encodings_text_ = scratch_;
    }
    return encodings_;
  }

  bool is_placeholder(const Field& field, const TargetColumn& column) {
    try {
      return field.has_value() &&
             placeholder_.matches(*field.value, *field.encoding, *column.type, context_);
    } catch (const Error& error) {
      throw in_column(column, error);
    }
  }

  // The target's key may be wider than the source's, and a delete by a filler would miss its row.
  // Says whether any of its columns is in doubt.
  bool doubt_wider_key() {
    const Payload key = read_key();
    key_columns_.match(key.json, key.schema, from_key_);
    bool named = false;
    bool whole = false;
    bool unnamed = false;
    for (std::size_t column = 0; column < before_.size(); ++column) {
      const bool in_message = from_key_[column].value != nullptr;
      named |= in_message;
      whole |= !in_message && !may_be_filler(before_[column]);
      unnamed |= !in_message && shape_.columns[column].in_key;
    }
    if (!named || whole || !unnamed || is_known_by_other_index()) return false;
    for (std::size_t column = 0; column < before_.size(); ++column) {
      before_[column].doubtful = from_key_[column].value == nullptr;
    }
    return true;
  }

  // Whether the fillers are in the message's key, and the target's key has values.
  bool is_known_by_other_index() const {
    bool filler = false;
    bool value = false;
    for (std::size_t column = 0; column < before_.size(); ++column) {
      const bool in_message = from_key_[column].value != nullptr;
      if (in_message == shape_.columns[column].in_key) continue;
      if (in_message && !is_zero(from_key_[column])) return false;
      filler |= in_message;
      value |= !in_message && !is_zero(before_[column]);
    }
    return filler && value;
  }

  // Under an identity index, the fillers are in the primary key, even in the message's key.
  bool doubt_zero_key() {
    bool zero = false;
    bool described = false;
    for (std::size_t column = 0; column < before_.size(); ++column) {
      if (shape_.columns[column].in_key) zero |= is_zero(before_[column]);
    }
    for (std::size_t column = 0; zero && column < before_.size(); ++column) {
      Field& field = before_[column];
      field.witness = !shape_.columns[column].in_key && !is_zero(field);
      described |= field.witness;
    }
    for (std::size_t column = 0; described && column < before_.size(); ++column) {
      before_[column].doubtful = shape_.columns[column].in_key && is_zero(before_[column]);
    }
    return described;
  }

  // The message's key is read only when the row lacks a part of it.
  void complete_key(Fields& fields) {
    if (tuples_.has_key(fields)) return;
    const Payload key = read_key();
    key_columns_.match(key.json, or_encodings(key.schema), from_key_);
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
  TupleWriter old_rows_;
  DocumentReader documents_;
  EnvelopeReader values_;
  EnvelopeReader keys_;
  std::string_view key_;
  Source source_{kNull};
  std::uint64_t deleted_at_ = 0;
  // What `encodings_` was read from.
  std::string encodings_text_;
  std::string scratch_;
  Encoding encodings_;
  std::vector<std::string_view> surplus_;
  std::vector<std::size_t> absent_;
  Fields before_;
  Fields after_;
  Fields from_key_;
};

}  // namespace

std::unique_ptr<Decoder> debezium_decoder(const Shape& shape, const DecoderOptions& options) {
  return std::make_unique<DebeziumDecoder>(shape, options);
}

}  // namespace cleave::format::decode
