#include "feed/table_format.h"

#include <cctype>

#include "base/version.h"
#include "format/json.h"

namespace cleave::feed {
namespace {

constexpr std::string_view kSnapshotMembers =
    R"("type":"string","optional":true,"name":"io.debezium.data.Enum","version":1,)"
    R"("parameters":{"allowed":"true,first,first_in_data_collection,last_in_data_collection,)"
    R"(last,false,incremental"},"default":"false")";

std::string field_schema(std::string_view members, std::string_view name) {
  return fmt::format(R"({{{},"field":{}}})", members, json_string(name));
}

std::string plain_field(std::string_view type, std::string_view name, bool optional = false) {
  return field_schema(fmt::format(R"("type":"{}","optional":{})", type, optional), name);
}

std::string struct_members(const std::vector<std::string>& fields, std::string_view name,
                           bool optional) {
  std::string list;
  for (const std::string& field : fields) list += (list.empty() ? "" : ",") + field;
  return fmt::format(R"("type":"struct","fields":[{}],"optional":{},"name":{})", list, optional,
                     json_string(name));
}

std::vector<std::string> column_schemas(const std::vector<Field>& fields,
                                        const std::vector<std::size_t>& columns) {
  std::vector<std::string> schemas;
  schemas.reserve(columns.size());
  for (const std::size_t column : columns) {
    const Field& field = fields[column];
    schemas.push_back(field_schema(schema_members(field.type), field.name));
  }
  return schemas;
}

std::string source_members() {
  return struct_members({plain_field("string", "version"),
                         plain_field("string", "connector"),
                         plain_field("string", "name"),
                         plain_field("string", "db"),
                         plain_field("string", "schema"),
                         plain_field("string", "table"),
                         plain_field("string", "stream", true),
                         plain_field("int64", "ts_ms"),
                         plain_field("int64", "ts_us", true),
                         plain_field("int64", "ts_ns", true),
                         field_schema(kSnapshotMembers, "snapshot"),
                         plain_field("string", "sequence", true),
                         plain_field("int64", "txId", true),
                         plain_field("int64", "lsn", true),
                         plain_field("int64", "xmin", true),
                         plain_field("string", "origin", true),
                         plain_field("int64", "origin_lsn", true),
                         plain_field("int32", "node"),
                         plain_field("int64", "commit_lsn"),
                         plain_field("int64", "index")},
                        "io.debezium.connector.postgresql.Source", false) +
         R"(,"version":1)";
}

// Always null, as in Debezium unless it is asked for the bounds of transactions.
std::string transaction_members() {
  return struct_members({plain_field("string", "id"), plain_field("int64", "total_order"),
                         plain_field("int64", "data_collection_order")},
                        "event.block", true) +
         R"(,"version":1)";
}

std::string opening_with(std::string_view schema) {
  return fmt::format(R"({{"schema":{{{}}},"payload":)", schema);
}

}  // namespace

std::string topic_name(std::string_view text) {
  std::string name;
  for (const unsigned char byte : text) {
    const bool continues_a_character = (byte & 0xC0U) == 0x80U;
    if (continues_a_character) continue;
    name += std::isalnum(byte) != 0 || byte == '.' || byte == '-' ? static_cast<char>(byte) : '_';
  }
  return name;
}

TableFormat::TableFormat(const StreamFormat& stream, const QualifiedName& table, std::string topic,
                         std::string owner, std::vector<Field> fields, std::vector<std::size_t> key)
    : fields_(std::move(fields)),
      key_(std::move(key)),
      topic_(std::move(topic)),
      owner_(std::move(owner)),
      source_(fmt::format(
          R"("version":"{}","connector":"postgresql","name":{},"db":{},"schema":{},"table":{},)"
          R"("stream":"{}")",
          version(), json_string(stream.prefix), json_string(stream.database),
          json_string(table.schema), json_string(table.name), stream.id)) {
  for (const Field& field : fields_) {
    all_.push_back(labels_.size());
    labels_.push_back(json_string(field.name) + ':');
  }
  if (!key_.empty()) {
    truncate_key_ =
        stream.schemas ? opening_with(struct_members({}, topic_ + ".Key", false)) + "{}}" : "{}";
  }
  if (!stream.schemas) return;
  key_opening_ =
      opening_with(struct_members(column_schemas(fields_, key_), topic_ + ".Key", false));
  const std::string row = struct_members(column_schemas(fields_, all_), topic_ + ".Value", true);
  value_opening_ = opening_with(
      struct_members({field_schema(row, "before"), field_schema(row, "after"),
                      field_schema(source_members(), "source"),
                      field_schema(transaction_members(), "transaction"),
                      plain_field("string", "op"), plain_field("int64", "ts_ms", true),
                      plain_field("int64", "ts_us", true), plain_field("int64", "ts_ns", true)},
                     topic_ + ".Envelope", false) +
      R"(,"version":2)");
}

void TableFormat::append_row(std::string& out, RowValues row) const {
  append_fields(out, row, all_);
}

void TableFormat::write_key(std::string& out, RowValues row) const {
  out.clear();
  if (key_.empty()) return;
  out += key_opening_;
  append_fields(out, row, key_);
  out += closing();
}

void TableFormat::append_fields(std::string& out, RowValues row,
                                const std::vector<std::size_t>& columns) const {
  using Kind = change::Value::Kind;
  if (row.size() != fields_.size()) {
    throw Error(sqlstate::kProtocolViolation, "a row of {} has {} values instead of {}", topic_,
                row.size(), fields_.size());
  }
  out += '{';
  for (const std::size_t column : columns) {
    const Field& field = fields_[column];
    out += labels_[column];
    if (row[column].kind == Kind::null) {
      out += "null";
    } else if (row[column].kind == Kind::unchanged) {
      append_unavailable(out, field.type);
    } else {
      append_value(out, field.type, row[column].bytes);
    }
    out += ',';
  }
  if (out.back() == ',') out.pop_back();
  out += '}';
}

}  // namespace cleave::feed
