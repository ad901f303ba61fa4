#include "tools/format/avro/decoder.h"

#include <algorithm>
#include <map>

#include "tools/format/avro/codec.h"
#include "tools/format/avro/names.h"
#include "tools/format/unreadable.h"

namespace cleave::format::avro {
namespace {

using Bytes = std::optional<std::string_view>;

constexpr std::size_t kSchemasKept = 64;

// A field stands for the one column whose name Debezium would have turned into the field's.
void restore_names(Type& row, const Shape& table) {
  if (row.kind == Type::Kind::choice) {
    for (Type& branch : row.parts) restore_names(branch, table);
  }
  if (row.kind != Type::Kind::record) return;
  std::multimap<std::string, const std::string*> meant;
  for (const TargetColumn& column : table.columns) {
    if (std::ranges::count(row.parts, column.name, &Type::field) > 0) continue;
    const std::string valid = valid_name(column.name);
    meant.emplace(valid, &column.name);
    if (const std::string escaped = escaped_name(column.name); escaped != valid)
      meant.emplace(escaped, &column.name);
  }
  for (Type& field : row.parts) {
    if (meant.count(field.field) == 1 &&
        std::ranges::count(table.columns, field.field, &TargetColumn::name) == 0) {
      field.field = *meant.find(field.field)->second;
    }
  }
}

class AvroDecoder final : public Decoder {
 public:
  AvroDecoder(std::unique_ptr<Decoder> json, const Shape& table, const RegistryOptions& registry,
              Registry::Patience patience)
      : json_(std::move(json)), table_(table) {
    if (!registry.urls.empty()) registry_.emplace(registry, std::move(patience));
  }

  Decoded decode(Bytes key, Bytes value) override {
    if (registry_) return json_->decode(as_json(key, keys_), as_json(value, values_));
    try {
      return json_->decode(key, value);
    } catch (const Error&) {
      // Only now, since a key that starts so may be of any format and never be needed.
      if (!framed_id(value.value_or("")) && !framed_id(key.value_or(""))) throw;
      throw Error(kUnreadable, "the message seems to be Avro, and no schema registry is configured")
          .with_detail(
              "Set schema.registry.url for its source, as in SOURCE.schema.registry.url = "
              "http://HOST:8081");
    }
  }

  std::vector<std::string> key_fields(std::string_view key) override {
    return json_->key_fields(registry_ ? *as_json(key, keys_) : key);
  }

 private:
  struct Known {
    explicit Known(const Type& type)
        : opening(fmt::format(R"({{"schema":{},"payload":)", connect_schema(type))), codec(type) {}

    std::string opening;
    Codec codec;
  };

  struct Side {
    bool of_keys;
    std::map<SchemaId, Known> schemas{};
    std::string json{};
  };

  Known& schema_of(SchemaId id, Side& side) {
    if (const auto found = side.schemas.find(id); found != side.schemas.end()) return found->second;
    Type type = parse_schema(registry_->fetch(id));
    if (side.of_keys) restore_names(type, table_);
    for (Type& field : type.parts) {
      if (!side.of_keys && (field.field == "before" || field.field == "after"))
        restore_names(field, table_);
    }
    if (side.schemas.size() == kSchemasKept) side.schemas.erase(side.schemas.begin());
    return side.schemas.try_emplace(id, type).first->second;
  }

  Bytes as_json(Bytes message, Side& side) {
    const std::optional<SchemaId> id = framed_id(message.value_or(""));
    if (!id) return message;
    Known& known = schema_of(*id, side);
    side.json = known.opening;
    known.codec.decode(*message, side.json);
    return side.json += '}';
  }

  std::unique_ptr<Decoder> json_;
  const Shape& table_;
  std::optional<Registry> registry_;
  Side keys_{.of_keys = true};
  Side values_{.of_keys = false};
};

}  // namespace

std::unique_ptr<Decoder> with_avro(std::unique_ptr<Decoder> json, const Shape& table,
                                   const RegistryOptions& registry, Registry::Patience patience) {
  return std::make_unique<AvroDecoder>(std::move(json), table, registry, std::move(patience));
}

}  // namespace cleave::format::avro
