#include "format/decode/maxwell.h"

#include "format/decode/fields.h"

namespace cleave::sync::decode {
namespace {

bool is_ddl(std::string_view type) {
  return type.starts_with("table-") || type.starts_with("database-") || type == "ddl";
}

bool changes_nothing(std::string_view type) {
  return is_ddl(type) || type == "bootstrap-start" || type == "bootstrap-complete" ||
         type == "heartbeat";
}

class MaxwellDecoder final : public Decoder {
 public:
  explicit MaxwellDecoder(const Mappings& tables) {
    for (const auto& [name, shape] : tables) tables_.try_emplace(name, *shape, context_);
  }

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
    const auto found = tables_.find(name_);
    if (found == tables_.end()) return decoded;
    decoded.table = &found->second.shape;
    decoded.event = event_of(message, type, found->second);
    return decoded;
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
    event.row = table.tuples.row(row_);
    if (type != "update") return event;
    table.old_columns.match(message["old"], no_schema(), old_);
    bool key_is_named = false;
    for (std::size_t column = 0; column < old_.size(); ++column) {
      if (old_[column].value == nullptr) {
        old_[column] = row_[column];
      } else {
        key_is_named |= table.shape.columns[column].in_key;
      }
    }
    if (key_is_named) event.old_key = table.tuples.key_if_changed(old_, row_);
    return event;
  }

  Context context_{Origin::maxwell};
  JsonParser parser_;
  std::map<std::string, Table, std::less<>> tables_;
  std::string name_;
  Fields row_;
  Fields old_;
};

}  // namespace

std::unique_ptr<Decoder> maxwell_decoder(const Mappings& tables) {
  return std::make_unique<MaxwellDecoder>(tables);
}

}  // namespace cleave::sync::decode
