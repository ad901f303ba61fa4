#include "tools/format/decode/values.h"

#include <algorithm>

#include "tools/format/decode/extended_json.h"
#include "tools/format/decode/inference.h"
#include "tools/format/decode/scalars.h"
#include "tools/format/decode/spatial.h"
#include "tools/format/json.h"
#include "tools/format/literals.h"

namespace cleave::format::decode {
namespace {

using Kind = Encoding::Kind;

const ValueType kText{Family::text};

void check_size(const std::string& out) {
  if (out.size() <= kMaxRowBytes) return;
  throw Error(kUnreadable, "the row is larger than the limit of {} MB", kMaxRowBytes >> 20U);
}

// Takes what was appended since `start` back off, in order to quote it.
std::string_view take_back(std::string& out, std::size_t start, Context& context) {
  context.text.assign(out, start);
  out.resize(start);
  return context.text;
}

void append_array(std::string& out, const Json& array, const Encoding& encoding,
                  const ValueType& element, Context& context) {
  const bool elements_may_be_arrays =
      element.is(Family::array) || (element.is_json() && !context.from_debezium());
  out += '{';
  for (const Json& each : array) {
    if (&each != &array + 1) out += element.delimiter;
    const std::size_t start = out.size();
    if (each.is_array() && !elements_may_be_arrays) {
      append_array(out, each, encoding.kind == Kind::array ? encoding.element() : encoding, element,
                   context);
    } else if (append_value(out, each, encoding, element, context)) {
      append_quoted(out, take_back(out, start, context));
    } else {
      out += "NULL";
    }
  }
  out += '}';
}

void append_set(std::string& out, std::string_view names) {
  out += '{';
  for (std::size_t start = 0; !names.empty() && start <= names.size();) {
    const std::size_t end = std::min(names.find(',', start), names.size());
    if (start > 0) out += ',';
    append_quoted(out, names.substr(start, end - start));
    start = end + 1;
  }
  out += '}';
}

void append_hstore(std::string& out, const Json& object) {
  if (!object.is_object()) refuse_for_type(object);
  for (const Json& member : object) {
    if (member.is_array() || member.is_object()) refuse_for_type(object);
    if (&member != &object + 1) out += ',';
    append_quoted(out, member.name);
    out += "=>";
    if (member.is_null()) {
      out += "NULL";
    } else {
      append_quoted(out, member.text);
    }
  }
}

// Encoded values become JSON that can be read without the schema.
void append_as_json(std::string& out, const Json& value, const Encoding& encoding,
                    Context& context) {
  const Kind kind = encoding.kind;
  if (value.is_null() || kind == Kind::unstated || kind == Kind::plain || kind == Kind::spatial ||
      kind == Kind::structure) {
    append_json(out, value);
  } else if (value.is_array()) {
    out += '[';
    for (const Json& each : value) {
      if (&each != &value + 1) out += ',';
      append_as_json(out, each, kind == Kind::array ? encoding.element() : encoding, context);
    }
    out += ']';
  } else if (value.is_object() && kind != Kind::variable_decimal) {
    throw Error(kUnreadable, "{} is not what its schema says", excerpt(value));
  } else {
    const std::size_t start = out.size();
    append_value(out, value, encoding, kText, context);
    if (kind == Kind::json || kind == Kind::decimal || kind == Kind::variable_decimal) return;
    append_string(out, take_back(out, start, context));
  }
}

void append_container(std::string& out, const Json& value, const Encoding& encoding,
                      const ValueType& type, Context& context) {
  if (value.is_array() && type.is(Family::array)) {
    append_array(out, value, encoding.element(), *type.element, context);
  } else if (encoding.kind == Kind::variable_decimal) {
    append_encoded_decimal(out, value, encoding, type, context);
  } else if (type.is(Family::figure)) {
    append_figure(out, value, context);
  } else if (encoding.kind == Kind::spatial) {
    append_spatial(out, value, type, context);
  } else if (type.is(Family::hstore)) {
    append_hstore(out, value);
  } else if (type.is(Family::sparse_vector)) {
    append_sparse_vector(out, value);
  } else if (type.is(Family::text, Family::other)) {
    append_as_json(out, value, encoding, context);
  } else {
    refuse_for_type(value);
  }
}

bool append_encoded(std::string& out, const Json& value, const Encoding& encoding,
                    const ValueType& type, Context& context) {
  if (type.is_json()) {
    append_as_json(out, value, encoding, context);
  } else if (value.is_array() || value.is_object()) {
    append_container(out, value, encoding, type, context);
  } else if (type.is(Family::array) && encoding.kind == Kind::set) {
    append_set(out, value.text);
  } else if (type.is(Family::array) && value.is_string()) {
    out += value.text;
  } else if (type.is(Family::hstore) && value.text.starts_with('{')) {
    append_hstore(out, context.embedded.parse(value.text));
  } else {
    return append_scalar(out, value, encoding, type, context);
  }
  return true;
}

}  // namespace

bool append_value(std::string& out, const Json& value, const Encoding& encoding,
                  const ValueType& type, Context& context) {
  check_size(out);
  if (value.is_null()) return false;
  if (is_verbatim(value, encoding, type)) {
    out += value.text;
    return true;
  }
  if (context.origin == Origin::mongodb && !type.is_json() && is_extended_scalar(value)) {
    return append_extended_scalar(out, value, type, context);
  }
  if (encoding.kind != Kind::unstated && encoding.kind != Kind::plain) {
    return append_encoded(out, value, encoding, type, context);
  }
  return append_encoded(out, value, infer(value, encoding.kind, type, context), type, context);
}

}  // namespace cleave::format::decode
