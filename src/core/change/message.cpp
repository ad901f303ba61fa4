#include "core/change/message.h"

#include <algorithm>

namespace cleave::change {
namespace {

RelationId read_relation(ByteReader& reader) { return RelationId{reader.number<std::uint32_t>()}; }

Tuple read_tuple_after(char tag, std::string_view allowed, ByteReader& reader) {
  if (allowed.find(tag) == std::string_view::npos) {
    throw Error(sqlstate::kProtocolViolation, "a row has the unexpected tag {}", int{tag});
  }
  return Tuple::read(reader);
}

Commit read_commit(ByteReader& reader) {
  reader.bytes(sizeof(std::uint8_t) + sizeof(std::uint64_t));  // flags, start of the record
  return {Lsn{reader.number<std::uint64_t>()}};
}

Description read_description(ByteReader& reader) {
  Description description{read_relation(reader), {}};
  reader.text();  // schema
  reader.text();  // name
  if (reader.tag() == 'f') return description;
  for (auto left = reader.number<std::uint16_t>(); left > 0; --left) {
    description.key.push_back((reader.number<std::uint8_t>() & 1U) != 0);
    reader.text();                            // name
    reader.bytes(2 * sizeof(std::uint32_t));  // type and its modifier
  }
  if (std::ranges::count(description.key, true) == 0) description.key.clear();
  return description;
}

Update read_update(ByteReader& reader) {
  const RelationId relation = read_relation(reader);
  std::optional<Tuple> old;
  char tag = reader.tag();
  if (tag != 'N') {
    old = read_tuple_after(tag, "KO", reader);
    tag = reader.tag();
  }
  return {relation, old, read_tuple_after(tag, "N", reader)};
}

Truncate read_truncate(ByteReader& reader) {
  Truncate truncate;
  auto left = reader.number<std::uint32_t>();
  reader.tag();  // CASCADE and RESTART IDENTITY
  for (; left > 0; --left) truncate.relations.push_back(read_relation(reader));
  return truncate;
}

}  // namespace

Message parse_message(std::string_view bytes) {
  ByteReader reader(bytes);
  switch (const char type = reader.tag()) {
    case 'B':
      return Begin{Lsn{reader.number<std::uint64_t>()}};
    case 'C':
      return read_commit(reader);
    case 'R':
      return read_description(reader);
    case 'I':
      return Insert{read_relation(reader), read_tuple_after(reader.tag(), "N", reader)};
    case 'U':
      return read_update(reader);
    case 'D':
      return Delete{read_relation(reader), read_tuple_after(reader.tag(), "KO", reader)};
    case 'T':
      return read_truncate(reader);
    case 'O':
    case 'Y':
    case 'M':
      return Remark{};
    default:
      throw Error(sqlstate::kProtocolViolation, "a message is of unknown type {}", int{type});
  }
}

}  // namespace cleave::change
