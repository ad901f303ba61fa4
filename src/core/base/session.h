#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/base/lsn.h"
#include "core/base/sql.h"

namespace cleave {

// One row of a result, in the server's text form.
class Row {
 public:
  using Field = std::optional<std::string>;

  explicit Row(std::vector<Field> fields) : fields_(std::move(fields)) {}

  const std::vector<Field>& fields() const { return fields_; }

  // T is std::string, bool, a number, an Id or Lsn. Empty for NULL.
  template <class T>
  std::optional<T> maybe(std::size_t column) const {
    const Field& field = fields_.at(column);
    if (!field) return std::nullopt;
    return parse<T>(*field);
  }

  template <class T>
  T get(std::size_t column) const {
    std::optional<T> value = maybe<T>(column);
    if (!value) throw Error(sqlstate::kInternal, "result column {} is NULL", column + 1);
    return *std::move(value);
  }

 private:
  template <class T>
  static T parse(const std::string& text) {
    if constexpr (std::is_same_v<T, std::string>) {
      return text;
    } else if constexpr (std::is_same_v<T, bool>) {
      return text == "t";
    } else if constexpr (std::is_same_v<T, Lsn>) {
      return Lsn::parse(text);
    } else if constexpr (std::is_arithmetic_v<T>) {
      T number{};
      const char* end = text.data() + text.size();
      const auto [stop, failure] = std::from_chars(text.data(), end, number);
      if (failure != std::errc{} || stop != end) {
        throw Error(sqlstate::kInternal, "\"{}\" is not the number that was expected", text);
      }
      return number;
    } else {
      return T{parse<typename T::Value>(text)};
    }
  }

  std::vector<Field> fields_;
};

using Rows = std::vector<Row>;

// Somewhere to run SQL: a libpq connection, or the server that this code runs in.
class Session {
 public:
  virtual ~Session() = default;

  // Returns the rows of the last statement. Throws Error, with the server's SQLSTATE.
  virtual Rows query(const Sql& statement) = 0;

  void execute(const Sql& statement) { query(statement); }

  // The only row of the result.
  Row row(const Sql& statement) {
    Rows rows = query(statement);
    if (rows.size() != 1) {
      throw Error(sqlstate::kInternal, "a query returned {} rows instead of one", rows.size());
    }
    return std::move(rows.front());
  }

  template <class T>
  T value(const Sql& statement) {
    return row(statement).get<T>(0);
  }

  // The first column of every row.
  template <class T>
  std::vector<T> values(const Sql& statement) {
    std::vector<T> column;
    for (const Row& each : query(statement)) column.push_back(each.get<T>(0));
    return column;
  }
};

}  // namespace cleave
