#include "feed/table_format.h"

#include <cctype>

#include "base/version.h"
#include "format/json.h"

namespace cleave::feed {
namespace {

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

std::vector<std::string> column_schemas(const std::vector<Field>& fields, bool only_key) {
  std::vector<std::string> schemas;
  for (const Field& field : fields) {
    if (only_key && !field.in_key) continue;
    schemas.push_back(field_schema(schema_members(field.type), field.name));
  }
  return schemas;
}

std::string source_members() {
  return struct_members(
      {plain_field("string", "version"), plain_field("string", "connector"),
       plain_field("string", "name"), plain_field("string", "db"), plain_field("string", "schema"),
       plain_field("string", "table"), plain_field("int64", "ts_ms"),
       plain_field("string", "snapshot", true), plain_field("string", "sequence", true),
       plain_field("int64", "txId", true), plain_field("int64", "lsn", true),
       plain_field("int64", "xmin", true), plain_field("int32", "node"),
       plain_field("int64", "commit_lsn"), plain_field("int64", "index")},
      "io.debezium.connector.postgresql.Source", false);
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

TableFormat::TableFormat(const StreamFormat& stream, const QualifiedName& table,
                         std::vector<Field> fields)
    : fields_(std::move(fields)),
      topic_(topic_name(fmt::format("{}.{}.{}", stream.prefix, table.schema, table.name))),
      source_(fmt::format(
          R"("version":"{}","connector":"postgresql","name":{},"db":{},"schema":{},"table":{})",
          version(), json_string(stream.prefix), json_string(stream.database),
          json_string(table.schema), json_string(table.name))) {
  for (const Field& field : fields_) {
    labels_.push_back(json_string(field.name) + ':');
    has_key_ |= field.in_key;
  }
  if (!stream.schemas) return;
  key_opening_ =
      opening_with(struct_members(column_schemas(fields_, true), topic_ + ".Key", false));
  const std::string row = struct_members(column_schemas(fields_, false), topic_ + ".Value", true);
  value_opening_ = opening_with(
      struct_members({field_schema(row, "before"), field_schema(row, "after"),
                      field_schema(source_members(), "source"), plain_field("string", "op"),
                      plain_field("int64", "ts_ms", true)},
                     topic_ + ".Envelope", false));
}

void TableFormat::append_row(std::string& out, RowValues row) const {
  append_fields(out, row, /*only_key=*/false);
}

void TableFormat::write_key(std::string& out, RowValues row) const {
  out.clear();
  if (!has_key_) return;
  out += key_opening_;
  append_fields(out, row, /*only_key=*/true);
  out += closing();
}

void TableFormat::append_fields(std::string& out, RowValues row, bool only_key) const {
  using Kind = change::Value::Kind;
  if (row.size() != fields_.size()) {
    throw Error(sqlstate::kProtocolViolation, "a row of {} has {} values instead of {}", topic_,
                row.size(), fields_.size());
  }
  out += '{';
  for (std::size_t column = 0; column < row.size(); ++column) {
    const Field& field = fields_[column];
    if (only_key && !field.in_key) continue;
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
