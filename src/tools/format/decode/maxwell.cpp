#include "tools/format/decode/maxwell.h"

#include "tools/format/decode/fields.h"

namespace cleave::format::decode {
namespace {

bool is_ddl(std::string_view type) {
  return type.starts_with("table-") || type.starts_with("database-") || type == "ddl";
}

bool changes_nothing(std::string_view type) {
  return is_ddl(type) || type == "bootstrap-start" || type == "bootstrap-complete" ||
         type == "heartbeat";
}

bool has_null(const Json& object) {
  for (const Json& member : object) {
    if (member.is_null()) return true;
  }
  return false;
}

class MaxwellDecoder final : public Decoder {
 public:
  explicit MaxwellDecoder(Mappings tables) : mappings_(std::move(tables)) {}

  Decoded decode(std::optional<std::string_view> /*key*/,
                 std::optional<std::string_view> value) override {
    if (!value || value->empty()) return {};
    const Json& message = parser_.parse(*value);
    const std::string_view type = message["type"].text;
    Decoded decoded;
    decoded.time = moment_of(message["ts"], is_ddl(type) ? 1 : 1000);
    if (changes_nothing(type)) return decoded;
    if (type.empty() || !message["database"].is_string() || !message["table"].is_string()) {
      throw Error(kUnreadable, "the message is not Maxwell's: it lacks a type, database or table");
    }
    name_.assign(message["database"].text).append(".").append(message["table"].text);
    auto found = tables_.find(name_);
    if (found == tables_.end()) {
      const auto mapping = mappings_.find(name_);
      if (mapping == mappings_.end()) {
        decoded.unmapped = name_;
        return decoded;
      }
      found = tables_.try_emplace(name_, *mapping->second, context_).first;
    }
    Table& table = found->second;
    context_.dropped_nul = false;
    absent_.clear();
    decoded.table = &table.shape;
    decoded.event = event_of(message, type, table);
    if (decoded.event.row) decoded.surplus = table.columns.surplus();
    decoded.absent = absent_;
    decoded.spells_nulls = !absent_.empty() && has_null(message["data"]);
    decoded.dropped_nul = context_.dropped_nul;
    return decoded;
  }

  // As {"pk.id": 1}, or with kafka_key_format = array, ["db", "table", [{"id": 1}]].
  std::vector<std::string> key_fields(std::string_view key) override {
    constexpr std::string_view kPrefix = "pk.";
    std::vector<std::string> names;
    if (!key.starts_with('{') && !key.starts_with('[')) return names;
    JsonParser parser;
    for (const Json& member : parser.parse(key)) {
      if (member.name.starts_with(kPrefix)) names.emplace_back(member.name.substr(kPrefix.size()));
      if (!member.is_array() || !(member.name.empty() || member.name == "pk")) continue;
      for (const Json& part : member) {
        if (part.is_object() && part.size == 1) names.emplace_back((*part.begin()).name);
      }
    }
    return names;
  }

 private:
  struct Table {
    Table(const Shape& its_shape, Context& context)
        : shape(its_shape), columns(shape), old_columns(shape), tuples(shape, context) {}

    const Shape& shape;
    ColumnMatcher columns;
    ColumnMatcher old_columns;
    TupleWriter tuples;
  };

  Event event_of(const Json& message, std::string_view type, Table& table) {
    if (type != "insert" && type != "update" && type != "delete" && type != "bootstrap-insert") {
      throw Error(kUnreadable, "the message is of unknown type {}", excerpt(type));
    }
    const Json& data = message["data"];
    if (!data.is_object()) throw Error(kUnreadable, "the {} has no row in \"data\"", type);
    table.columns.match(data, no_schema(), row_);
    Event event;
    if (type == "delete") {
      event.old_key = table.tuples.key(row_);
      return event;
    }
    if (type != "update") {
      event.creates = true;
      for (std::size_t column = 0; column < row_.size(); ++column) {
        if (row_[column].value == nullptr) absent_.push_back(column);
      }
      event.row = table.tuples.row(row_);
      return event;
    }
    table.old_columns.match(message["old"], no_schema(), old_);
    event.needs_lookup = keep_unnamed(data, table.shape);
    event.row = table.tuples.row(row_);
    bool key_is_named = false;
    for (std::size_t column = 0; column < old_.size(); ++column) {
      if (old_[column].value == nullptr) {
        old_[column] = row_[column];
      } else {
        key_is_named |= table.shape.columns[column].in_key;
      }
    }
    if (key_is_named) event.old_key = table.tuples.key_if_changed(old_, row_);
    if (message["old"].size == 0 && table.columns.surplus().empty()) require_a_change(table.shape);
    return event;
  }

  // MySQL logs no update that changes nothing, so this one has set some column to NULL.
  void require_a_change(const Shape& shape) const {
    bool any_unnamed = false;
    for (std::size_t column = 0; column < row_.size(); ++column) {
      if (shape.columns[column].in_key) continue;
      if (row_[column].value != nullptr) return;
      any_unnamed = true;
    }
    if (!any_unnamed) return;
    throw Error(kUnreadable, "an update of {} does not say which column it has set to NULL", name_)
        .with_hint("Set binlog_row_image = FULL in MySQL, and bootstrap the table again.");
  }

  // A column that an update names neither in `data` nor in `old` has not changed: MySQL's row image
  // is not full, or it was NULL and Maxwell leaves nulls out. Only in the second case is the row
  // known without the target's. Says whether that could be so.
  bool keep_unnamed(const Json& data, const Shape& shape) {
    const auto is_unnamed = [&](std::size_t column) {
      return row_[column].value == nullptr && old_[column].value == nullptr;
    };
    bool any_unnamed = false;
    // A minimal image has no old values but the key's.
    bool has_old_values = false;
    for (std::size_t column = 0; column < row_.size(); ++column) {
      any_unnamed |= is_unnamed(column);
      has_old_values |= old_[column].value != nullptr && !shape.columns[column].in_key;
    }
    if (!any_unnamed) return false;
    const bool may_be_null = has_old_values && !has_null(data);
    for (std::size_t column = 0; column < row_.size(); ++column) {
      if (is_unnamed(column))
        row_[column] = may_be_null ? Field{.edit = ""} : Field{.unchanged = true};
    }
    return may_be_null;
  }

  Context context_{Origin::maxwell};
  JsonParser parser_;
  Mappings mappings_;
  // Those that messages have named.
  std::unordered_map<std::string, Table> tables_;
  std::string name_;
  Fields row_;
  Fields old_;
  std::vector<std::size_t> absent_;
};

}  // namespace

std::unique_ptr<Decoder> maxwell_decoder(const Mappings& tables) {
  return std::make_unique<MaxwellDecoder>(tables);
}

}  // namespace cleave::format::decode
