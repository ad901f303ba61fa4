#include "core/base/sql.h"

#include "core/base/error.h"

namespace cleave {
namespace {

// Wraps the text in `quote`, doubling every character that is in `doubled`.
std::string quoted(std::string_view text, char quote, std::string_view doubled) {
  std::string result(1, quote);
  for (const char character : text) {
    // libpq would end the statement at the zero byte, inside the quotes.
    if (character == '\0') throw Error(sqlstate::kInvalidParameter, "text contains a zero byte");
    if (doubled.find(character) != std::string_view::npos) result += character;
    result += character;
  }
  return result + quote;
}

}  // namespace

Sql Sql::join(const std::vector<Sql>& parts, std::string_view separator) {
  std::string text;
  for (const Sql& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part.text_;
  }
  return Sql{std::move(text)};
}

Sql Sql::fill(std::string_view pattern, std::initializer_list<Sql> parts) {
  std::string text;
  for (const Sql& part : parts) {
    const std::size_t placeholder = pattern.find("{}");
    text.append(pattern.substr(0, placeholder)).append(part.text_);
    pattern.remove_prefix(placeholder + 2);
  }
  return Sql{std::move(text.append(pattern))};
}

Sql to_sql(const Identifier& identifier) {
  return Sql::verbatim(quoted(identifier.name, '"', "\""));
}

Sql to_sql(const QualifiedName& name) {
  return sql("{}.{}", Identifier{name.schema}, Identifier{name.name});
}

Sql to_sql(const Text& text) {
  // The replication command grammar has no E'' form, so it is used only where it is needed.
  const bool escapes = text.value.find('\\') != std::string::npos;
  return Sql::verbatim((escapes ? "E" : "") + quoted(text.value, '\'', "'\\"));
}

Sql to_sql(Lsn lsn) { return to_sql(Text{lsn.text()}); }

}  // namespace cleave
