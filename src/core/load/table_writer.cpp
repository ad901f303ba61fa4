#include "core/load/table_writer.h"

#include <algorithm>

#include "core/pq/copy_in.h"

namespace cleave::load {
namespace {

using change::NetChange;
using change::Value;
using Changes = std::vector<NetChange>;

Sql own_rows(const TargetTable& table) {
  return sql("{} {}", table.partitioned ? Sql{} : sql("ONLY"), table.name);
}

std::vector<Identifier> column_names(const TargetTable& table) {
  std::vector<Identifier> names;
  names.reserve(table.columns.size());
  for (const TargetTable::Column& column : table.columns) names.push_back(column.name);
  return names;
}

Sql literal(const Value& value) {
  return value.kind == Value::Kind::text ? to_sql(Text{std::string(value.bytes)}) : sql("NULL");
}

// A column of the VALUES list `v`, which holds text, as the table's type.
Sql given(const TargetTable& table, std::size_t list_column, std::size_t column) {
  return sql("v.column{}::{}", list_column + 1, table.columns[column].type);
}

// A key is sought as the column would have stored it, so rounded. But a cast would cut a string.
Sql as_stored(const Sql& constant, const TargetTable::Column& column) {
  const std::string& type = column.type.text();
  if (type.starts_with("character") || type.starts_with("bit")) return constant;
  return sql("{}::{}", constant, column.type);
}

// Old rows by their keys. The first columns of each row of `v` are the key's.
class KeyList {
 public:
  explicit KeyList(const TargetTable& table) : table_(table) {
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
      if (table.columns[column].in_key) key_.push_back(column);
    }
    seen_.resize(key_.size());
  }

  void add(change::Tuple old, const std::vector<Sql>& more = {}) {
    old.decode(values_);
    std::vector<Sql> row;
    for (std::size_t part = 0; part < key_.size(); ++part) {
      row.push_back(literal(values_.at(key_[part])));
      seen_[part].push_back(as_stored(row.back(), table_.columns[key_[part]]));
    }
    row.insert(row.end(), more.begin(), more.end());
    rows_.push_back(sql("({})", row));
  }

  bool empty() const { return rows_.empty(); }
  std::size_t size() const { return rows_.size(); }
  std::size_t width() const { return key_.size(); }
  Sql list() const { return sql("(VALUES {}) v", rows_); }

  // Conditions on `t` alone, which unlike a join reach the indexes of remote shards.
  Sql narrowing() const {
    std::vector<Sql> parts;
    for (std::size_t part = 0; part < key_.size(); ++part) {
      const TargetTable::Column& column = table_.columns[key_[part]];
      parts.push_back(column.equals.text() == "=" ? sql("t.{} IN ({})", column.name, seen_[part])
                                                  : sql("t.{} {} ANY (ARRAY[{}])", column.name,
                                                        column.equals, seen_[part]));
    }
    return Sql::join(parts, " AND ");
  }

  Sql match() const {
    std::vector<Sql> parts{narrowing()};
    for (std::size_t part = 0; part < key_.size(); ++part) {
      const TargetTable::Column& column = table_.columns[key_[part]];
      parts.push_back(
          sql("t.{} {} {}", column.name, column.equals, given(table_, part, key_[part])));
    }
    return Sql::join(parts, " AND ");
  }

 private:
  const TargetTable& table_;
  std::vector<std::size_t> key_;
  std::vector<std::vector<Sql>> seen_;
  std::vector<Sql> rows_;
  std::vector<Value> values_;
};

// Completes the new rows that lack a large value, on the server, since those have no bound in size.
// False when there are none.
bool set_aside_incomplete_rows(Session& session, const TargetTable& table, const Changes& changes) {
  KeyList keys(table);
  std::vector<Value> values;
  for (const NetChange& change : changes) {
    if (!change.before || !change.after || !change.after->tuple.has_unchanged()) continue;
    change.after->tuple.decode(values);
    std::string kinds;
    std::vector<Sql> row;
    for (const Value& value : values) {
      kinds += static_cast<char>(value.kind);
      row.push_back(literal(value));
    }
    row.push_back(to_sql(Text{kinds}));
    keys.add(change.before->tuple, row);
  }
  if (keys.empty()) return false;
  std::vector<Sql> columns;
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    const Identifier& name = table.columns[column].name;
    columns.push_back(sql("CASE WHEN substr(v.column{}, {}, 1) = 'u' THEN t.{} ELSE {} END AS {}",
                          keys.width() + table.columns.size() + 1, column + 1, name,
                          given(table, keys.width() + column, column), name));
  }
  const auto found = session.value<std::size_t>(
      sql("CREATE TEMP TABLE cleave_completed AS SELECT {} FROM {} t, {} WHERE {};"
          "SELECT count(*) FROM pg_temp.cleave_completed",
          columns, own_rows(table), keys.list(), keys.match()));
  if (found == keys.size()) return true;
  throw Error(sqlstate::kWrongState, "cannot apply an update to {}", to_sql(table.name).text())
      .with_detail("It keeps a large value of a row that the table does not have exactly once.");
}

void delete_by_array(Session& session, const TargetTable& table, std::size_t key,
                     const Changes& changes) {
  std::vector<std::string_view> keys;
  for (const NetChange& change : changes) {
    const Value value = change.before ? change.before->tuple.at(key) : Value{};
    if (value.kind == Value::Kind::text) keys.push_back(value.bytes);
  }
  if (keys.empty()) return;
  session.execute(sql("DELETE FROM {} t WHERE t.{} = ANY ({})", own_rows(table),
                      table.columns[key].name, array_of(keys)));
}

// Not every type has arrays, or an equality that tells the server which array is meant.
bool suits_an_array(const TargetTable::Column& column) {
  const std::string& type = column.type.text();
  const std::string_view name = std::string_view(type).substr(0, type.find('('));
  constexpr std::string_view kCommon[] = {"bigint", "integer", "smallint",
                                          "text",   "uuid",    "character varying"};
  return !type.ends_with(']') && std::ranges::count(kCommon, name) > 0;
}

void delete_by_key(Session& session, const TargetTable& table, const Changes& changes) {
  const auto key = std::ranges::find_if(table.columns, &TargetTable::Column::in_key);
  if (std::ranges::count_if(table.columns, &TargetTable::Column::in_key) == 1 &&
      suits_an_array(*key)) {
    delete_by_array(session, table, key - table.columns.begin(), changes);
    return;
  }
  KeyList keys(table);
  for (const NetChange& change : changes) {
    if (change.before) keys.add(change.before->tuple);
  }
  if (keys.empty()) return;
  session.execute(
      keys.width() == 1
          ? sql("DELETE FROM {} t WHERE {}", own_rows(table), keys.narrowing())
          : sql("DELETE FROM {} t USING {} WHERE {}", own_rows(table), keys.list(), keys.match()));
}

// Rows are compared as text: not every type has equality, and 1.0 equals 1.00.
void delete_by_contents(Session& session, const TargetTable& table, const Changes& changes) {
  std::vector<Sql> rows;
  std::vector<Value> values;
  for (const NetChange& change : changes) {
    if (!change.before) continue;
    change.before->tuple.decode(values);
    std::vector<Sql> row{to_sql(change.copies)};
    for (const Value& value : values) row.push_back(literal(value));
    rows.push_back(sql("({})", row));
  }
  if (rows.empty()) return;
  std::vector<Sql> old_values;
  std::vector<Sql> stored;
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    old_values.push_back(given(table, column + 1, column));
    stored.push_back(sql("t.{}", table.columns[column].name));
  }
  session.execute(sql(
      R"(WITH gone AS (SELECT ROW({})::text AS image, sum(column1) AS copies
                       FROM (VALUES {}) v GROUP BY 1),
              found AS MATERIALIZED (
                  SELECT t.tableoid AS relation, t.ctid AS place, gone.copies,
                         row_number() OVER (PARTITION BY gone.image) AS copy
                  FROM {} t JOIN gone ON ROW({})::text = gone.image)
         DELETE FROM {} t USING found f
         WHERE t.tableoid = f.relation AND t.ctid = f.place AND f.copy <= f.copies)",
      old_values, rows, own_rows(table), stored, own_rows(table)));
}

// Sixteen at a time, which the compiler does in one step. The text must have so many to spare.
std::size_t count_special(const char* text, std::size_t size) {
  constexpr std::size_t kStep = 16;
  std::size_t count = 0;
  for (const char* end = text + size; text < end; text += kStep) {
    std::uint8_t some = 0;
    for (std::size_t at = 0; at < kStep; ++at) {
      const auto each = static_cast<std::uint8_t>(text[at]);
      some += static_cast<std::uint8_t>(each == '\\') | static_cast<std::uint8_t>(each <= '\r');
    }
    count += some;
  }
  return count;
}

void append_field(std::string& line, const Value& value) {
  constexpr std::string_view kSpecial = "\\\n\r\t";
  constexpr std::string_view kLetters = "\\nrt";
  if (value.kind == Value::Kind::null) line += "\\N";
  std::size_t start = 0;
  for (std::size_t at = 0; at < value.bytes.size(); ++at) {
    const char character = value.bytes[at];
    if (character != '\\' && (character & ~0xF) != 0) continue;
    const std::size_t special = kSpecial.find(character);
    if (special == std::string_view::npos) continue;
    line.append(value.bytes, start, at - start).append({'\\', kLetters[special]});
    start = at + 1;
  }
  line.append(value.bytes, start);
}

// Most rows need no escape, which one look at the whole line shows sooner than one at each value.
std::string_view line_of(const std::vector<Value>& values, std::size_t encoded_size,
                         std::string& line) {
  constexpr std::size_t kSpare = 16;
  const std::size_t room = encoded_size + 2 * values.size() + kSpare;
  if (line.size() < room) line.resize(room);
  char* end = line.data();
  std::size_t expected = values.size();
  for (const Value& value : values) {
    const bool null = value.kind == Value::Kind::null;
    const std::string_view text = null ? "\\N" : value.bytes;
    end = std::copy_n(text.data(), text.size(), end);
    *end++ = &value == &values.back() ? '\n' : '\t';
    expected += null ? 1 : 0;
  }
  std::fill_n(end, kSpare, ' ');
  const std::string_view plain(line.data(), end);
  if (count_special(plain.data(), plain.size()) == expected) return plain;
  line.clear();
  for (const Value& value : values) {
    append_field(line, value);
    line += &value == &values.back() ? '\n' : '\t';
  }
  return line;
}

void copy_complete_rows(pq::Connection& connection, pq::Waiter& waiter, const TargetTable& table,
                        const Changes& changes) {
  std::optional<pq::CopyIn> copy;
  std::vector<Value> values;
  std::string buffer;
  for (const NetChange& change : changes) {
    if (!change.after) continue;
    change.after->tuple.decode(values);
    if (std::ranges::count(values, Value::Kind::unchanged, &Value::kind) > 0) {
      if (change.before) continue;
      throw Error(sqlstate::kProtocolViolation, "a new row lacks a value");
    }
    if (!copy) {
      copy.emplace(connection, waiter,
                   sql("COPY {} ({}) FROM STDIN", table.name, column_names(table)));
    }
    const std::string_view line = line_of(values, change.after->tuple.bytes().size(), buffer);
    for (std::uint32_t left = change.copies; left > 0; --left) copy->write(line);
  }
  if (copy) copy->finish();
}

}  // namespace

Text array_of(const std::vector<std::string_view>& elements) {
  std::string array = "{";
  for (const std::string_view element : elements) {
    array += array.size() == 1 ? "\"" : ",\"";
    for (const char character : element) {
      if (character == '"' || character == '\\') array += '\\';
      array += character;
    }
    array += '"';
  }
  return {array + "}"};
}

void write_changes(pq::Connection& connection, pq::Waiter& waiter, const TargetTable& table,
                   const Changes& changes) {
  const bool keyed = std::ranges::any_of(table.columns, &TargetTable::Column::in_key);
  const bool set_aside = keyed && set_aside_incomplete_rows(connection, table, changes);
  (keyed ? delete_by_key : delete_by_contents)(connection, table, changes);
  copy_complete_rows(connection, waiter, table, changes);
  if (!set_aside) return;
  connection.execute(
      sql("INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE TABLE pg_temp.cleave_completed;"
          "DROP TABLE pg_temp.cleave_completed",
          table.name, column_names(table)));
}

void delete_all_rows(Session& session, const TargetTable& table) {
  if (!table.may_be_emptied) {
    throw Error(sqlstate::kWrongState, "cannot repeat a TRUNCATE on {}", to_sql(table.name).text())
        .with_detail("The table has rows of its own, so it is never emptied.");
  }
  session.execute(sql("DELETE FROM {}", own_rows(table)));
}

}  // namespace cleave::load
