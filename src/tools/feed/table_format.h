#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/sql.h"
#include "core/change/tuple.h"
#include "tools/format/encode/field_type.h"

namespace cleave::feed {

struct Field {
  std::string name;
  format::FieldType type;
};

// What all events of a stream have in common.
struct StreamFormat {
  // The first part of every topic, and the source's name.
  std::string prefix;
  std::string database;
  bool schemas = false;
  bool truncates = true;
  // Tells this stream's events, and their positions, from those of any other database or slot.
  std::string id{};
  // Whether a table has one schema, also for values that do not suit it. Otherwise an event with
  // such a value has a schema of its own.
  bool fixed_schemas = false;
};

// One value for each field.
using RowValues = std::span<const change::Value>;

// The parts of one table's Debezium events, with all that is constant worked out once.
class TableFormat {
 public:
  // `key` has the numbers of fields, in the key's order. For `owner`, see Record.
  TableFormat(const StreamFormat& stream, const QualifiedName& table, std::string topic,
              std::string owner, std::vector<Field> fields, std::vector<std::size_t> key);

  const std::string& topic() const { return topic_; }
  const std::string& owner() const { return owner_; }
  const std::vector<std::size_t>& key() const { return key_; }
  // A compacted topic takes no record without a key. This one is no row's. Empty without a key.
  const std::string& truncate_key() const { return truncate_key_; }
  // The members of an event's `source` that depend on the table and its rows.
  void append_source(std::string& out, std::optional<RowValues> before,
                     std::optional<RowValues> after) const;
  // What goes before and after an event's payload.
  void append_opening(std::string& out, std::optional<RowValues> before,
                      std::optional<RowValues> after) const;
  std::string_view closing() const { return value_opening_.empty() ? "" : "}"; }

  void append_row(std::string& out, RowValues row) const;
  // Replaces `out`. Empty when the table has no key.
  void write_key(std::string& out, RowValues row) const;

 private:
  bool suits_usual_schema(std::optional<RowValues> row,
                          const std::vector<std::size_t>& columns) const;
  std::string row_schema(std::optional<RowValues> row, const std::vector<std::size_t>& columns,
                         std::string_view suffix) const;
  std::string value_opening(std::optional<RowValues> before, std::optional<RowValues> after) const;
  void append_fields(std::string& out, RowValues row,
                     const std::vector<std::size_t>& columns) const;

  std::vector<Field> fields_;
  // Each field's name in JSON, with its colon.
  std::vector<std::string> labels_;
  std::vector<std::size_t> all_;
  std::vector<std::size_t> key_;
  bool schemas_vary_;
  std::string topic_;
  std::string owner_;
  std::string truncate_key_;
  std::string source_;
  std::string key_opening_;
  std::string value_opening_;
};

// With an underscore for each character that Kafka does not allow in a topic.
std::string topic_name(std::string_view text);

}  // namespace cleave::feed
