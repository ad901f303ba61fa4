#pragma once

#include <concepts>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/base/ids.h"
#include "core/base/lsn.h"

namespace cleave {

// A name, always quoted.
struct Identifier {
  std::string name;
};

struct QualifiedName {
  std::string schema;
  std::string name;
};

// A string constant, safe under either value of standard_conforming_strings.
struct Text {
  std::string value;
};

// SQL text built only from typed parts: a bare string is no part, so it does not compile.
//
//   sql("ALTER TABLE {} OWNER TO {}", QualifiedName{schema, name}, Identifier{owner})
class Sql {
 public:
  Sql() = default;

  // For text that is SQL already: what the server deparsed, or a statement read from a test case.
  static Sql verbatim(std::string text) { return Sql{std::move(text)}; }
  static Sql join(const std::vector<Sql>& parts, std::string_view separator);
  static Sql fill(std::string_view pattern, std::initializer_list<Sql> parts);

  const std::string& text() const { return text_; }

 private:
  explicit Sql(std::string text) : text_(std::move(text)) {}

  std::string text_;
};

inline Sql to_sql(const Sql& part) { return part; }
Sql to_sql(const Identifier& identifier);
Sql to_sql(const QualifiedName& name);
Sql to_sql(const Text& text);
Sql to_sql(Lsn lsn);

template <class Number>
requires std::is_arithmetic_v<Number> Sql to_sql(Number number) {
  if constexpr (std::is_same_v<Number, bool>) {
    return Sql::verbatim(number ? "true" : "false");
  } else {
    return Sql::verbatim(std::to_string(number));
  }
}

template <class Tag, class Number>
Sql to_sql(Id<Tag, Number> id) {
  return to_sql(id.value());
}

// NULL when empty.
template <class Part>
Sql to_sql(const std::optional<Part>& part) {
  return part ? to_sql(*part) : Sql::verbatim("NULL");
}

// The parts, with commas between them.
template <class Part>
Sql to_sql(const std::vector<Part>& parts) {
  std::vector<Sql> rendered;
  rendered.reserve(parts.size());
  for (const Part& part : parts) rendered.push_back(to_sql(part));
  return Sql::join(rendered, ", ");
}

// A string literal with exactly `Parts` placeholders, counted by the compiler.
template <std::size_t Parts>
class SqlPattern {
 public:
  consteval SqlPattern(const char* text) : text_(text) {  // NOLINT(google-explicit-constructor)
    std::size_t found = 0;
    for (std::size_t at = 0; at + 1 < text_.size(); ++at) {
      if (text_[at] == '{' && text_[at + 1] == '}') ++found;
    }
    if (found != Parts) placeholders_do_not_match_arguments();
  }

  std::string_view text() const { return text_; }

 private:
  static void placeholders_do_not_match_arguments() {}

  std::string_view text_;
};

template <class... Parts>
Sql sql(SqlPattern<sizeof...(Parts)> pattern, const Parts&... parts) {
  return Sql::fill(pattern.text(), {to_sql(parts)...});
}

}  // namespace cleave
