#include "tools/format/avro/codec.h"

#include <avro.h>

#include <cmath>

#include "core/base/bytes.h"
#include "core/base/number.h"
#include "tools/format/bytes.h"
#include "tools/format/json.h"
#include "tools/format/unreadable.h"

namespace cleave::format::avro {
namespace {

using decode::Json;
using Kind = Type::Kind;

constexpr std::size_t kFrameBytes = 1 + sizeof(SchemaId);
constexpr std::size_t kLargeValue = std::size_t{64} << 10U;

template <class Object, auto Free>
struct Releaser {
  void operator()(Object* object) const { Free(object); }
};
template <class Object, auto Free>
using Handle = std::unique_ptr<Object, Releaser<Object, Free>>;
using Schema = Handle<avro_obj_t, avro_schema_decref>;

void check(int status) {
  if (status != 0) throw Error(kUnreadable, "the Avro value is malformed: {}", avro_strerror());
}

// Bytes depend on no name, so the library gets made-up ones, which it cannot object to.
Schema library_schema(const Type& type, int& names) {
  const auto name = [&] { return fmt::format("n{}", ++names); };
  const auto part = [&](const Type& each) { return library_schema(each, names); };
  Schema schema;
  switch (type.kind) {
    case Kind::null:
      return Schema(avro_schema_null());
    case Kind::boolean:
      return Schema(avro_schema_boolean());
    case Kind::int32:
      return Schema(avro_schema_int());
    case Kind::int64:
      return Schema(avro_schema_long());
    case Kind::float32:
      return Schema(avro_schema_float());
    case Kind::float64:
      return Schema(avro_schema_double());
    // The two are encoded alike, and the library's strings end at a zero byte.
    case Kind::string:
    case Kind::bytes:
      return Schema(avro_schema_bytes());
    // The library would not check an enum's number either.
    case Kind::enumeration:
      return Schema(avro_schema_int());
    case Kind::fixed:
      return Schema(avro_schema_fixed(name().c_str(), type.size));
    case Kind::array:
      return Schema(avro_schema_array(part(type.parts.front()).get()));
    case Kind::map:
      // A map is encoded as an array of its entries.
      return Schema(avro_schema_array(
          part({.kind = Kind::record, .parts = {{Kind::string}, type.parts.front()}}).get()));
    case Kind::record:
      schema.reset(avro_schema_record(name().c_str(), nullptr));
      for (const Type& field : type.parts)
        check(avro_schema_record_field_append(schema.get(), name().c_str(), part(field).get()));
      break;
    case Kind::choice:
      schema.reset(avro_schema_union());
      for (const Type& branch : type.parts)
        check(avro_schema_union_append(schema.get(), part(branch).get()));
      break;
  }
  return schema;
}

avro_value_t part_of(const avro_value_t& whole, std::size_t index) {
  avro_value_t part{};
  check(avro_value_get_by_index(&whole, index, &part, nullptr));
  return part;
}

// JSON has no number for NaN or an infinity, so those come as strings.
template <class Number>
bool read_number(const Json& json, Number& number) {
  const std::optional<Number> read = number_in<Number>(json.text);
  number = read.value_or(0);
  return read && json.is_number() == std::isfinite(number);
}

template <class Number>
void append_float(std::string& out, Number number) {
  if (std::isfinite(number)) {
    // A bare -0 would be taken for an integer, which has no sign.
    out += number == 0 && std::signbit(number) ? "-0.0" : fmt::format("{}", number);
  } else {
    out += std::isnan(number) ? "\"NaN\"" : number > 0 ? "\"Infinity\"" : "\"-Infinity\"";
  }
}

std::string_view bytes_of(const avro_value_t& value, bool fixed = false) {
  const void* bytes = nullptr;
  std::size_t size = 0;
  check(fixed ? avro_value_get_fixed(&value, &bytes, &size)
              : avro_value_get_bytes(&value, &bytes, &size));
  return {static_cast<const char*>(bytes), size};
}

}  // namespace

class Codec::State {
 public:
  explicit State(Type type) : type_(std::move(type)) {
    int names = 0;
    schema_ = library_schema(type_, names);
    class_.reset(avro_generic_class_from_schema(schema_.get()));
    if (!class_) check(EINVAL);
    check(avro_generic_value_new(class_.get(), &value_));
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { avro_value_decref(&value_); }

  bool take(const Json& json) { return fill(value_, type_, json); }

  void encode(std::string& out) {
    std::size_t size = 0;
    check(avro_value_sizeof(&value_, &size));
    out.resize(kFrameBytes + size);
    avro_writer_memory_set_dest(writer_.get(), &out[kFrameBytes], static_cast<std::int64_t>(size));
    check(avro_value_write(writer_.get(), &value_));
    release_if_large(size);
  }

  void decode(std::string_view bytes, std::string& out) {
    avro_reader_memory_set_source(reader_.get(), bytes.data(), std::ssize(bytes));
    check(avro_value_read(reader_.get(), &value_));
    // The sign of another schema's value, as when the id is of another registry.
    if (avro_skip(reader_.get(), 1) == 0)
      throw Error(kUnreadable, "the Avro value is longer than its schema says");
    append(out, value_, type_);
    release_if_large(bytes.size());
  }

 private:
  // A value keeps its memory, and there is one for each table.
  void release_if_large(std::size_t size) {
    if (size < kLargeValue) return;
    avro_value_t fresh{};
    check(avro_generic_value_new(class_.get(), &fresh));
    avro_value_decref(&value_);
    value_ = fresh;
    scratch_ = std::string();
  }

  static bool set_bytes(avro_value_t& value, std::string_view bytes) {
    // The library copies them, and wants a buffer even for none.
    char none = 0;
    return avro_value_set_bytes(&value, bytes.empty() ? &none : const_cast<char*>(bytes.data()),
                                bytes.size()) == 0;
  }

  bool fill(avro_value_t value, const Type& type, const Json& json) {
    std::int32_t small = 0;
    std::int64_t large = 0;
    float single = 0;
    double twofold = 0;
    switch (type.kind) {
      case Kind::null:
        return json.is_null();
      case Kind::boolean:
        return json.is_boolean() && avro_value_set_boolean(&value, json.text == "true") == 0;
      case Kind::int32:
        return read_number(json, small) && avro_value_set_int(&value, small) == 0;
      case Kind::int64:
        return read_number(json, large) && avro_value_set_long(&value, large) == 0;
      case Kind::float32:
        return read_number(json, single) && avro_value_set_float(&value, single) == 0;
      case Kind::float64:
        return read_number(json, twofold) && avro_value_set_double(&value, twofold) == 0;
      case Kind::bytes:
        return json.is_string() && read_base64(json.text, scratch_) && set_bytes(value, scratch_);
      case Kind::string:
        if (!type.is_misfit()) return json.is_string() && set_bytes(value, json.text);
        scratch_.clear();
        append_json(scratch_, json);
        return set_bytes(value, scratch_);
      case Kind::array:
        return json.is_array() && fill_list(value, type, json);
      case Kind::map:
        return json.is_object() && fill_list(value, type, json);
      case Kind::record:
        return json.is_object() && fill_record(value, type, json);
      case Kind::choice:
        return fill_choice(value, type, json);
      default:
        return false;
    }
  }

  bool fill_list(avro_value_t& list, const Type& type, const Json& json) {
    check(avro_value_reset(&list));
    for (const Json& each : json) {
      avro_value_t element{};
      check(avro_value_append(&list, &element, nullptr));
      if (type.kind == Kind::map) {
        avro_value_t key = part_of(element, 0);
        if (!set_bytes(key, each.name)) return false;
        element = part_of(element, 1);
      }
      if (!fill(element, type.parts.front(), each)) return false;
    }
    return true;
  }

  // Members usually come in the order of the fields. One that has no field must not be lost.
  bool fill_record(const avro_value_t& record, const Type& type, const Json& json) {
    static const Json kAbsent;
    auto next = json.begin();
    std::size_t used = 0;
    for (std::size_t index = 0; index < type.parts.size(); ++index) {
      const Type& field = type.parts[index];
      const bool in_order = next != json.end() && (*next).name == field.field;
      const Json* member = in_order ? &*next : json.find(field.field);
      if (in_order) ++next;
      if (member != nullptr) ++used;
      if (!fill(part_of(record, index), field, member != nullptr ? *member : kAbsent)) return false;
    }
    return used == json.size;
  }

  bool fill_choice(avro_value_t& choice, const Type& type, const Json& json) {
    for (int index = 0; index < std::ssize(type.parts); ++index) {
      if ((type.parts[index].kind == Kind::null) != json.is_null()) continue;
      avro_value_t branch{};
      check(avro_value_set_branch(&choice, index, &branch));
      if (fill(branch, type.parts[index], json)) return true;
    }
    return false;
  }

  void append(std::string& out, const avro_value_t& value, const Type& type) {
    int small = 0;
    std::int64_t large = 0;
    float single = 0;
    double twofold = 0;
    avro_value_t branch{};
    switch (type.kind) {
      case Kind::null:
        out += "null";
        break;
      case Kind::boolean:
        check(avro_value_get_boolean(&value, &small));
        out += small != 0 ? "true" : "false";
        break;
      case Kind::int32:
        check(avro_value_get_int(&value, &small));
        out += std::to_string(small);
        break;
      case Kind::int64:
        check(avro_value_get_long(&value, &large));
        out += std::to_string(large);
        break;
      case Kind::float32:
        check(avro_value_get_float(&value, &single));
        return append_float(out, single);
      case Kind::float64:
        check(avro_value_get_double(&value, &twofold));
        return append_float(out, twofold);
      case Kind::bytes:
      case Kind::fixed:
        append_base64(out += '"', bytes_of(value, type.kind == Kind::fixed));
        out += '"';
        break;
      case Kind::string:
        if (type.is_misfit()) return append_json(out, parser_.parse(bytes_of(value)));
        return append_string(out, bytes_of(value));
      case Kind::enumeration:
        check(avro_value_get_int(&value, &small));
        if (small < 0 || small >= std::ssize(type.symbols))
          throw Error(kUnreadable, "the Avro value is malformed: an enum has no symbol {}", small);
        return append_string(out, type.symbols[small]);
      case Kind::choice:
        check(avro_value_get_discriminant(&value, &small));
        check(avro_value_get_current_branch(&value, &branch));
        return append(out, branch, type.parts.at(small));
      default:
        return append_parts(out, value, type);
    }
  }

  void append_parts(std::string& out, const avro_value_t& whole, const Type& type) {
    std::size_t count = 0;
    check(avro_value_get_size(&whole, &count));
    out += type.kind == Kind::array ? '[' : '{';
    for (std::size_t index = 0; index < count; ++index) {
      if (index > 0) out += ',';
      const avro_value_t part = part_of(whole, index);
      const Type& inner = type.parts[type.kind == Kind::record ? index : 0];
      if (type.kind != Kind::array) {
        append_string(out, type.kind == Kind::map ? bytes_of(part_of(part, 0)) : inner.field);
        out += ':';
      }
      append(out, type.kind == Kind::map ? part_of(part, 1) : part, inner);
    }
    out += type.kind == Kind::array ? ']' : '}';
  }

  Type type_;
  Schema schema_;
  std::unique_ptr<avro_value_iface_t, void (*)(avro_value_iface_t*)> class_{
      nullptr, [](avro_value_iface_t* each) { avro_value_iface_decref(each); }};
  avro_value_t value_{};
  Handle<avro_reader_t_, avro_reader_free> reader_{avro_reader_memory(nullptr, 0)};
  Handle<avro_writer_t_, avro_writer_free> writer_{avro_writer_memory(nullptr, 0)};
  decode::JsonParser parser_;
  std::string scratch_;
};

std::optional<SchemaId> framed_id(std::string_view message) {
  if (message.size() < kFrameBytes || message.front() != '\0') return std::nullopt;
  return ByteReader(message.substr(1)).number<SchemaId>();
}

Codec::Codec(Type type) : state_(std::make_unique<State>(std::move(type))) {}
Codec::~Codec() = default;

bool Codec::take(const Json& value) { return state_->take(value); }

void Codec::encode(SchemaId id, std::string& out) {
  out.assign(1, '\0');
  append_number(out, id);
  state_->encode(out);
}

void Codec::decode(std::string_view message, std::string& out) {
  state_->decode(message.substr(kFrameBytes), out);
}

}  // namespace cleave::format::avro
