// The only file that includes simdjson, which is slow to compile. Its on-demand parser is used
// because the other one turns numbers into doubles.

#include "tools/format/decode/json.h"

#include <simdjson.h>

#include <vector>

#include "tools/format/decode/decoder.h"
#include "tools/format/json.h"

namespace cleave::format::decode {
namespace {

namespace ondemand = simdjson::ondemand;

constexpr Json kAbsent;

[[noreturn]] void refuse(simdjson::error_code code) {
  if (code == simdjson::UTF8_ERROR) throw Error(kUnreadable, "the text is not valid UTF-8");
  throw Error(kUnreadable, "the text is not valid JSON")
      .with_detail("{}", simdjson::error_message(code));
}

template <class T>
T take(simdjson::simdjson_result<T> result) {
  if (result.error() != simdjson::SUCCESS) refuse(result.error());
  return std::move(result).value_unsafe();
}

std::string_view without_trailing_space(std::string_view token) {
  const auto is_space = [](char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; };
  while (!token.empty() && is_space(token.back())) token.remove_suffix(1);
  return token;
}

// A string without escapes, where it was written. Only spaces and a colon follow it before `next`.
std::string_view up_to_quote(ondemand::raw_json_string string, const char* next) {
  while (*--next != '"') continue;
  return {string.raw(), next};
}

Json::Kind kind_of_bare(std::string_view token) {
  if (is_json_number(token)) return Json::Kind::number;
  if (token == "null") return Json::Kind::null;
  if (token == "true" || token == "false") return Json::Kind::boolean;
  refuse(simdjson::TAPE_ERROR);
}

}  // namespace

class JsonParser::State {
 public:
  std::size_t capacity() const { return padded_.capacity(); }

  const Json& parse(std::string_view text) {
    // Inside brackets, a lone scalar needs no path of its own.
    padded_.assign(1, '[').append(text).append(1, ']').append(simdjson::SIMDJSON_PADDING, ' ');
    values_.clear();
    escapes_ = text.find('\\') != std::string_view::npos;
    ondemand::document document =
        take(parser_.iterate(padded_.data(), text.size() + 2, padded_.size()));
    for (auto element : take(document.get_array())) {
      if (!values_.empty()) refuse(simdjson::TRAILING_CONTENT);
      ondemand::value value = take(element);
      add(value, {}, 1);
    }
    if (values_.empty()) refuse(simdjson::EMPTY);
    if (document.current_location().error() == simdjson::SUCCESS) {
      refuse(simdjson::TRAILING_CONTENT);
    }
    return values_.front();
  }

 private:
  [[gnu::always_inline]] void add(ondemand::value& value, std::string_view name, int depth) {
    const std::size_t index = values_.size();
    if (index == kMaxValues) {
      throw Error(kUnreadable, "the JSON has more than the limit of {} values", kMaxValues);
    }
    const std::string_view token = value.raw_json_token();
    Json& added = values_.emplace_back();
    added.name = name;
    added.offset = static_cast<std::uint32_t>(token.data() - padded_.data() - 1);
    if (token.starts_with('"')) {
      added.kind = Json::Kind::string;
      added.without_nul = !escapes_;
      added.text = escapes_ ? take(value.get_string())
                            : up_to_quote(take(value.get_raw_json_string()), token.end());
    } else if (token.starts_with('{') || token.starts_with('[')) {
      added.kind = token.front() == '{' ? Json::Kind::object : Json::Kind::array;
      const std::uint32_t size = add_contents(value, added.kind, depth);
      values_[index].size = size;
      values_[index].extent = static_cast<std::uint32_t>(values_.size() - index);
    } else {
      const std::string_view bare = without_trailing_space(token);
      added.kind = kind_of_bare(bare);
      added.without_nul = true;
      if (!added.is_null()) added.text = bare;
    }
  }

  std::uint32_t add_contents(ondemand::value& container, Json::Kind kind, int depth) {
    if (depth > kMaxDepth) {
      throw Error(kUnreadable, "the JSON is nested deeper than the limit of {}", kMaxDepth);
    }
    std::uint32_t size = 0;
    if (kind == Json::Kind::array) {
      for (auto element : take(container.get_array())) {
        ondemand::value value = take(element);
        add(value, {}, depth + 1);
        ++size;
      }
      return size;
    }
    for (auto member : take(container.get_object())) {
      // Copying it would take longer than reading it.
      if (member.error() != simdjson::SUCCESS) refuse(member.error());
      ondemand::field&& field = std::move(member).value_unsafe();
      const std::string_view name =
          escapes_ ? take(field.unescaped_key())
                   : up_to_quote(field.key(), field.value().raw_json_token().data());
      add(field.value(), name, depth + 1);
      ++size;
    }
    return size;
  }

  ondemand::parser parser_;
  std::string padded_;
  std::vector<Json> values_;
  bool escapes_ = false;
};

JsonParser::JsonParser() = default;
JsonParser::~JsonParser() = default;

const Json& JsonParser::parse(std::string_view text) {
  if (text.size() > kMaxMessageBytes) {
    throw Error(kUnreadable, "the JSON is larger than the limit of {} MB", kMaxMessageBytes >> 20U);
  }
  // One huge message must not hold its memory for good.
  constexpr std::size_t kWorthFreeing = std::size_t{1} << 20U;
  if (!state_ || state_->capacity() > kWorthFreeing + 16 * text.size()) {
    state_ = std::make_unique<State>();
  }
  return state_->parse(text);
}

const Json* Json::find(std::string_view member) const {
  if (!is_object()) return nullptr;
  for (const Json& each : *this) {
    if (each.name == member) return &each;
  }
  return nullptr;
}

const Json& Json::operator[](std::string_view member) const {
  const Json* found = find(member);
  return found != nullptr ? *found : kAbsent;
}

bool is_json_number(std::string_view text) {
  std::size_t at = 0;
  const auto skip = [&](char wanted) { return at < text.size() && text[at] == wanted && ++at > 0; };
  const auto skip_digits = [&] {
    const std::size_t start = at;
    while (at < text.size() && text[at] >= '0' && text[at] <= '9') ++at;
    return at > start;
  };
  skip('-');
  if (!skip('0') && !skip_digits()) return false;
  if (skip('.') && !skip_digits()) return false;
  if (skip('e') || skip('E')) {
    if (!skip('+')) skip('-');
    if (!skip_digits()) return false;
  }
  return at == text.size();
}

void append_json(std::string& out, const Json& value) {
  if (value.is_string()) return append_string(out, value.text);
  if (!value.is_array() && !value.is_object()) {
    out += value.is_null() ? "null" : value.text;
    return;
  }
  out += value.is_object() ? '{' : '[';
  for (const Json& each : value) {
    if (&each != &value + 1) out += ',';
    if (value.is_object()) {
      append_string(out, each.name);
      out += ':';
    }
    append_json(out, each);
  }
  out += value.is_object() ? '}' : ']';
}

std::string excerpt(const Json& value) {
  std::size_t length = 60;
  std::string text;
  append_json(text, value);
  if (text.size() <= length) return text;
  while ((static_cast<unsigned char>(text[length]) & 0xC0U) == 0x80U) --length;
  return text.substr(0, length) + "...";
}

std::string excerpt(std::string_view text) {
  return excerpt(Json{.kind = Json::Kind::string, .text = text});
}

}  // namespace cleave::format::decode
