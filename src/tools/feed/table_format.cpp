#include "tools/feed/table_format.h"

#include <algorithm>
#include <cctype>

#include "core/base/version.h"
#include "tools/format/json.h"

namespace cleave::feed {
namespace {

using format::json_string;
using Kind = change::Value::Kind;

constexpr std::string_view kSnapshotMembers =
    R"("type":"string","optional":true,"name":"io.debezium.data.Enum","version":1,)"
    R"("parameters":{"allowed":"true,first,first_in_data_collection,last_in_data_collection,)"
    R"(last,false,incremental"},"default":"false")";

std::string field_schema(std::string_view members, std::string_view name) {
  return fmt::format(R"({{{},"field":{}}})", members, format::json_string(name));
}

std::string plain_field(std::string_view type, std::string_view name, bool optional = false) {
  return field_schema(fmt::format(R"("type":"{}","optional":{})", type, optional), name);
}

std::string struct_members(const std::vector<std::string>& fields, std::string_view name,
                           bool optional) {
  std::string list;
  for (const std::string& field : fields) list += (list.empty() ? "" : ",") + field;
  return fmt::format(R"("type":"struct","fields":[{}],"optional":{},"name":{})", list, optional,
                     format::json_string(name));
}

// A reader without schemas cannot tell days from milliseconds, nor bytes from text.
std::string encodings_member(const std::vector<Field>& fields) {
  std::string list;
  for (const Field& field : fields) {
    const std::string name = format::encoding_name(field.type);
    if (name.empty()) continue;
    list +=
        fmt::format(R"({}{}:"{}")", list.empty() ? "" : ",", format::json_string(field.name), name);
  }
  return list.empty() ? "" : fmt::format(R"(,"encodings":{{{}}})", list);
}

std::string source_members() {
  return struct_members(
             {plain_field("string", "version"),
              plain_field("string", "connector"),
              plain_field("string", "name"),
              plain_field("string", "db"),
              plain_field("string", "schema"),
              plain_field("string", "table"),
              plain_field("string", "stream", true),
              field_schema(
                  R"("type":"array","items":{"type":"string","optional":false},"optional":true)",
                  "unchanged"),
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
      schemas_vary_(stream.schemas && !stream.fixed_schemas),
      topic_(std::move(topic)),
      owner_(std::move(owner)),
      source_(fmt::format(
          R"("version":"{}","connector":"postgresql","name":{},"db":{},"schema":{},"table":{},)"
          R"("stream":"{}")",
          version(), format::json_string(stream.prefix), format::json_string(stream.database),
          format::json_string(table.schema), format::json_string(table.name), stream.id)) {
  for (const Field& field : fields_) {
    all_.push_back(labels_.size());
    labels_.push_back(format::json_string(field.name) + ':');
  }
  if (!key_.empty()) {
    truncate_key_ =
        stream.schemas ? opening_with(struct_members({}, topic_ + ".Key", false)) + "{}}" : "{}";
  }
  if (!stream.schemas) {
    source_ += encodings_member(fields_);
    return;
  }
  key_opening_ = opening_with(row_schema(std::nullopt, key_, ".Key"));
  value_opening_ = value_opening(std::nullopt, std::nullopt);
}

bool TableFormat::suits_usual_schema(std::optional<RowValues> row,
                                     const std::vector<std::size_t>& columns) const {
  // append_fields() refuses a row of another size.
  if (!schemas_vary_ || !row || row->size() != fields_.size()) return true;
  const auto is_usual = [&](std::size_t column) {
    const format::FieldType& type = fields_[column].type;
    return format::form_of(type, (*row)[column]) == format::usual_form(type);
  };
  const auto is_null = [&](std::size_t column) { return (*row)[column].kind == Kind::null; };
  return std::ranges::all_of(columns, is_usual) && std::ranges::none_of(key_, is_null);
}

std::string TableFormat::row_schema(std::optional<RowValues> row,
                                    const std::vector<std::size_t>& columns,
                                    std::string_view suffix) const {
  if (row && row->size() != fields_.size()) row.reset();
  std::vector<std::string> schemas;
  for (const std::size_t column : columns) {
    const auto& [name, type] = fields_[column];
    const bool optional =
        std::ranges::count(key_, column) == 0 || (row && (*row)[column].kind == Kind::null);
    const format::Form form =
        row ? format::form_of(type, (*row)[column]) : format::usual_form(type);
    schemas.push_back(field_schema(format::schema_members(type, form, optional), name));
  }
  return struct_members(schemas, fmt::format("{}{}", topic_, suffix), &columns == &all_);
}

std::string TableFormat::value_opening(std::optional<RowValues> before,
                                       std::optional<RowValues> after) const {
  // Debezium's readers expect one schema for both rows, so they differ only if they must.
  return opening_with(
      struct_members({field_schema(row_schema(before ? before : after, all_, ".Value"), "before"),
                      field_schema(row_schema(after ? after : before, all_, ".Value"), "after"),
                      field_schema(source_members(), "source"),
                      field_schema(transaction_members(), "transaction"),
                      plain_field("string", "op"), plain_field("int64", "ts_ms", true),
                      plain_field("int64", "ts_us", true), plain_field("int64", "ts_ns", true)},
                     topic_ + ".Envelope", false) +
      R"(,"version":2)");
}

void TableFormat::append_opening(std::string& out, std::optional<RowValues> before,
                                 std::optional<RowValues> after) const {
  if (suits_usual_schema(before, all_) && suits_usual_schema(after, all_)) {
    out += value_opening_;
  } else {
    out += value_opening(before, after);
  }
}

// The list tells a placeholder from a value that is spelled like one.
void TableFormat::append_source(std::string& out, std::optional<RowValues> before,
                                std::optional<RowValues> after) const {
  out.append(source_).append(R"(,"unchanged":)");
  const RowValues row = after ? *after : before.value_or(RowValues{});
  const std::size_t start = out.size();
  for (std::size_t column = 0; column < row.size(); ++column) {
    if (row[column].kind != Kind::unchanged) continue;
    out += out.size() == start ? '[' : ',';
    format::append_string(out, fields_.at(column).name);
  }
  out += out.size() == start ? "null" : "]";
}

void TableFormat::append_row(std::string& out, RowValues row) const {
  append_fields(out, row, all_);
}

void TableFormat::write_key(std::string& out, RowValues row) const {
  out.clear();
  if (key_.empty()) return;
  if (suits_usual_schema(row, key_)) {
    out += key_opening_;
  } else {
    out += opening_with(row_schema(row, key_, ".Key"));
  }
  append_fields(out, row, key_);
  out += closing();
}

void TableFormat::append_fields(std::string& out, RowValues row,
                                const std::vector<std::size_t>& columns) const {
  if (row.size() != fields_.size()) {
    throw Error(sqlstate::kProtocolViolation, "a row of {} has {} values instead of {}", topic_,
                row.size(), fields_.size());
  }
  out += '{';
  for (const std::size_t column : columns) {
    format::append_value(out += labels_[column], fields_[column].type, row[column], schemas_vary_);
    out += ',';
  }
  if (out.back() == ',') out.pop_back();
  out += '}';
}

}  // namespace cleave::feed
