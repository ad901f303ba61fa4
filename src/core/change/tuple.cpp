#include "core/change/tuple.h"

#include <endian.h>

#include <cstring>

namespace cleave::change {
namespace {

bool has_bytes(Value::Kind kind) {
  return kind == Value::Kind::text || kind == Value::Kind::binary;
}

[[noreturn, gnu::noinline]] void refuse(Value::Kind kind) {
  throw Error(sqlstate::kProtocolViolation, "a value is of unknown kind {}",
              static_cast<int>(kind));
}

[[gnu::always_inline]] inline Value read_value(ByteReader& reader) {
  Value value{static_cast<Value::Kind>(reader.tag()), {}};
  if (has_bytes(value.kind)) {
    std::uint32_t size = 0;
    std::memcpy(&size, reader.bytes(sizeof size).data(), sizeof size);
    value.bytes = reader.bytes(be32toh(size));
  } else if (value.kind != Value::Kind::null && value.kind != Value::Kind::unchanged) {
    refuse(value.kind);
  }
  return value;
}

template <class Visit>
[[gnu::always_inline]] inline void read_values(ByteReader& reader, Visit visit) {
  for (auto left = reader.number<std::uint16_t>(); left > 0; --left) visit(read_value(reader));
}

}  // namespace

Tuple Tuple::read(ByteReader& reader) {
  const std::string_view start = reader.rest();
  read_values(reader, [](const Value&) {});
  return Tuple{start.substr(0, start.size() - reader.rest().size())};
}

std::string Tuple::encode(const std::vector<Value>& values) {
  std::size_t size = sizeof(std::uint16_t);
  for (const Value& value : values) size += 1 + sizeof(std::uint32_t) + value.bytes.size();
  std::string out;
  out.reserve(size);
  append_number(out, static_cast<std::uint16_t>(values.size()));
  for (const Value& value : values) {
    out += static_cast<char>(value.kind);
    if (!has_bytes(value.kind)) continue;
    append_number(out, static_cast<std::uint32_t>(value.bytes.size()));
    out += value.bytes;
  }
  return out;
}

void Tuple::decode(std::vector<Value>& values) const {
  ByteReader reader(bytes_);
  values.resize(reader.number<std::uint16_t>());
  for (Value& value : values) value = read_value(reader);
}

Value Tuple::at(std::size_t column) const {
  ByteReader reader(bytes_);
  reader.number<std::uint16_t>();
  for (; column > 0; --column) read_value(reader);
  return read_value(reader);
}

std::string Tuple::completed_from(Tuple earlier, bool only_key) const {
  std::vector<Value> values;
  std::vector<Value> earlier_values;
  decode(values);
  earlier.decode(earlier_values);
  for (std::size_t column = 0; column < values.size(); ++column) {
    if (values[column].kind != Value::Kind::unchanged) continue;
    const Value& known = earlier_values.at(column);
    if (!only_key || known.kind != Value::Kind::null) values[column] = known;
  }
  return encode(values);
}

bool Tuple::has_unchanged() const {
  if (bytes_.find(static_cast<char>(Value::Kind::unchanged)) == std::string_view::npos)
    return false;
  bool found = false;
  ByteReader reader(bytes_);
  read_values(reader, [&](const Value& value) { found |= value.kind == Value::Kind::unchanged; });
  return found;
}

}  // namespace cleave::change
