#include "tools/copier/encoding.h"

#include <algorithm>

namespace cleave::copier {
namespace {

std::string encoding_of(Session& session) {
  return session.value<std::string>(sql("SHOW server_encoding"));
}

}  // namespace

std::string encoding_between(Session& source, Session& target) {
  std::string from = encoding_of(source);
  const std::string to = encoding_of(target);
  if (from == to || from == kNoConversion || to == kNoConversion) return from;
  return target.value<bool>(sql("SELECT pg_catalog.count(*) > 0 FROM pg_catalog.pg_conversion"
                                " WHERE condefault"
                                " AND conforencoding = pg_catalog.pg_char_to_encoding({})"
                                " AND contoencoding = pg_catalog.pg_char_to_encoding({})",
                                Text{from}, Text{to}))
             ? from
             : "UTF8";
}

bool differs_through_utf8(Session& source, Session& target) {
  return (encoding_of(source) == kNoConversion) != (encoding_of(target) == kNoConversion);
}

std::string typed_text(Session& session, const std::string& text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80U; })) return text;
  // A database that knows no encoding has names in the bytes that their maker typed.
  if (encoding_of(session) == kNoConversion) return text;
  std::string escaped;
  for (const unsigned char byte : text) escaped += fmt::format("\\{:03o}", byte);
  return session.value<std::string>(
      sql("SELECT pg_catalog.convert_from({}::bytea, 'UTF8')", Text{escaped}));
}

}  // namespace cleave::copier
