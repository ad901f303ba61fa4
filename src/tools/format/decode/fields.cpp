#include "tools/format/decode/fields.h"

#include <endian.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "tools/format/decode/values.h"

namespace cleave::format::decode {
namespace {

using Kind = change::Value::Kind;

void fold(std::string_view name, std::string& folded) {
  folded = name;
  for (char& letter : folded) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
}

void drop_escaped_nul(std::string& json, std::size_t start) {
  constexpr std::string_view kNul = "\\u0000";
  if (json.find(kNul, start) == std::string::npos) return;
  std::size_t kept = start;
  for (std::size_t at = start; at < json.size();) {
    if (json.compare(at, kNul.size(), kNul) == 0) {
      at += kNul.size();
      continue;
    }
    if (json[at] == '\\' && at + 1 < json.size()) json[kept++] = json[at++];
    json[kept++] = json[at++];
  }
  json.resize(kept);
}

// Gathers short values that need no work, since each append to a string costs more than its bytes.
class VerbatimRun {
 public:
  // False if the field needs more than a copy, or more room.
  bool add(const Field& field, const ValueType& type) {
    if (!field.has_value() || field.edit || field.doubtful) return false;
    const std::string_view text = field.value->text;
    if (!field.value->without_nul || size_ + kHeader + text.size() > bytes_.size() ||
        !is_verbatim(*field.value, *field.encoding, type)) {
      return false;
    }
    const std::uint32_t length = htobe32(text.size());
    char* const place = bytes_.data() + size_;
    *place = static_cast<char>(Kind::text);
    std::memcpy(place + 1, &length, sizeof length);
    std::memcpy(place + kHeader, text.data(), text.size());
    size_ += kHeader + text.size();
    return true;
  }

  void move_to(std::string& out) {
    if (size_ > 0) out.append(bytes_.data(), std::exchange(size_, 0));
  }

 private:
  static constexpr std::size_t kHeader = 1 + sizeof(std::uint32_t);

  std::array<char, 2048> bytes_;
  std::size_t size_ = 0;
};

}  // namespace

Error in_column(const TargetColumn& column, const Error& error) {
  return Error(kUnreadable, "column \"{}\" ({}): {}", column.name, column.type_name.text(),
               error.message())
      .with_detail("{}", error.detail())
      .with_hint("{}", error.hint());
}

ColumnMatcher::ColumnMatcher(const Shape& shape) : shape_(shape) {
  for (std::size_t column = 0; column < shape.columns.size(); ++column) {
    exact_.emplace(shape.columns[column].name, column);
    fold(shape.columns[column].name, lower_case_);
    folded_.emplace(lower_case_, column);
  }
}

std::optional<std::size_t> ColumnMatcher::column_of(std::string_view name) {
  if (const auto found = exact_.find(name); found != exact_.end()) return found->second;
  fold(name, lower_case_);
  const auto [first, end] = folded_.equal_range(lower_case_);
  if (first == end) return std::nullopt;
  if (std::next(first) == end) return first->second;
  throw Error(kUnreadable, "field {} matches several columns that differ only in case",
              excerpt(name))
      .with_hint("Give one of them exactly that name.");
}

void ColumnMatcher::match(const Json& object, const Encoding& schema, Fields& fields) {
  fields.assign(shape_.columns.size(), {});
  surplus_.clear();
  if (!object.is_object()) return;
  if (std::exchange(serial_, schema.serial) != schema.serial) {
    for (Remembered& known : last_) known.encoding = nullptr;
  }
  std::size_t position = 0;
  for (const Json& member : object) {
    if (position == last_.size()) last_.emplace_back();
    Remembered& known = last_[position++];
    if (known.name != member.name) known = {std::string(member.name), column_of(member.name)};
    if (!known.column) {
      surplus_.push_back(member.name);
      continue;
    }
    if (known.encoding == nullptr) known.encoding = &schema.field(member.name, position - 1);
    Field& field = fields[*known.column];
    if (field.value != nullptr) {
      const std::string& name = shape_.columns[*known.column].name;
      if (field.value->name == member.name || object.find(name) == nullptr) {
        throw Error(kUnreadable, "column \"{}\" matches both field {} and field {}", name,
                    excerpt(field.value->name), excerpt(member.name));
      }
      surplus_.push_back(member.name != name ? member.name : field.value->name);
      if (member.name != name) continue;
    }
    field = {&member, known.encoding};
  }
}

bool TupleWriter::has_key(const Fields& fields) const {
  for (std::size_t column = 0; column < fields.size(); ++column) {
    if (shape_.columns[column].in_key && !fields[column].has_value()) return false;
  }
  return true;
}

change::Tuple TupleWriter::row(const Fields& fields) { return write(row_, fields, false); }
change::Tuple TupleWriter::key(const Fields& fields) { return write(key_, fields, true); }

std::optional<change::Tuple> TupleWriter::key_if_changed(const Fields& before,
                                                         const Fields& after) {
  const change::Tuple old_key = key(before);
  if (old_key.bytes() == write(new_key_, after, true).bytes()) return std::nullopt;
  return old_key;
}

change::Tuple TupleWriter::write(std::string& out, const Fields& fields, bool only_key) {
  out.clear();
  append_number(out, static_cast<std::uint16_t>(fields.size()));
  VerbatimRun run;
  for (std::size_t at = 0; at < fields.size(); ++at) {
    const TargetColumn& column = shape_.columns[at];
    const bool wanted = !only_key || column.in_key || fields[at].witness;
    if (wanted && run.add(fields[at], *column.type)) continue;
    run.move_to(out);
    if (!wanted) {
      out += static_cast<char>(Kind::null);
      continue;
    }
    try {
      append(out, fields[at], column);
    } catch (const Error& error) {
      throw in_column(column, error);
    }
  }
  run.move_to(out);
  return change::Tuple{out};
}

void TupleWriter::append(std::string& out, const Field& field, const TargetColumn& column) {
  constexpr std::string_view kHeader{"t\0\0\0\0", 1 + sizeof(std::uint32_t)};
  const std::size_t header = out.size();
  const std::size_t start = header + kHeader.size();
  out += kHeader;
  if (field.edit && !column.in_key) {
    out += *field.edit;
    out[header] = static_cast<char>(Kind::binary);
  } else if (!field.has_value() ||
             !append_value(out, *field.value, *field.encoding, *column.type, context_)) {
    if (column.in_key) {
      throw Error(kUnreadable, "the message has no value for this column of the primary key")
          .with_hint("Give the table the primary key that it has in the source.");
    }
    out.resize(header);
    out += static_cast<char>(field.unchanged ? Kind::unchanged : Kind::null);
    return;
  } else if (column.type->is(Family::jsonb) || out.find('\0', start) != std::string::npos) {
    drop_nul(out, start, column);
  }
  if (field.doubtful) out[header] = static_cast<char>(Kind::binary);
  char* size_field = out.data() + header + 1;
  const std::size_t size = out.size() - start;
  for (unsigned at = 0; at < 4; ++at) size_field[at] = static_cast<char>(size >> (24 - 8 * at));
}

void TupleWriter::drop_nul(std::string& out, std::size_t start, const TargetColumn& column) {
  const std::size_t size = out.size();
  out.erase(std::remove(out.begin() + static_cast<std::ptrdiff_t>(start), out.end(), '\0'),
            out.end());
  if (column.type->is(Family::jsonb)) drop_escaped_nul(out, start);
  if (out.size() == size) return;
  context_.dropped_nul = true;
  // Without it, two keys could become one.
  if (!column.in_key) return;
  throw Error(kUnreadable, "the key has a NUL character, which PostgreSQL's text cannot hold")
      .with_hint("A column of type bytea can hold it.");
}

}  // namespace cleave::format::decode
