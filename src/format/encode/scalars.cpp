#include "format/encode/scalars.h"

#include "format/json.h"

namespace cleave::feed {
namespace {

unsigned hex_digit(char digit) { return digit <= '9' ? digit - '0' : digit - 'a' + 10; }

}  // namespace

void append_boolean(std::string& out, std::string_view text) {
  out += text == "t" || text == "1" ? "true" : "false";
}

void append_integer(std::string& out, std::string_view text) { out += text; }

void append_float(std::string& out, std::string_view text) {
  if (text == "NaN" || text.ends_with("Infinity")) return append_string(out, text);
  // Many parsers read -0 as an integer, which has no sign to keep.
  out += text == "-0" ? "-0.0" : text;
}

void append_numeric(std::string& out, std::string_view text) {
  append_string(out, text == "NaN" ? "NAN" : text);
}

void append_money(std::string& out, std::string_view text) {
  std::string number(text);
  std::erase_if(number, [](char character) { return character == '$' || character == ','; });
  append_string(out, number);
}

void append_bytea(std::string& out, std::string_view text) {
  std::string bytes;
  bytes.reserve(text.size() / 2);
  for (std::size_t at = 2; at + 1 < text.size(); at += 2) {
    bytes += static_cast<char>(hex_digit(text[at]) << 4U | hex_digit(text[at + 1]));
  }
  append_base64(out, bytes);
}

// The bit string as a number, lowest byte first.
void append_bits(std::string& out, std::string_view text) {
  std::string bytes((text.size() + 7) / 8, '\0');
  for (std::size_t bit = 0; bit < text.size(); ++bit) {
    if (text[text.size() - 1 - bit] == '1') bytes[bit / 8] |= static_cast<char>(1U << bit % 8);
  }
  append_base64(out, bytes);
}

void append_point(std::string& out, std::string_view text) {
  const std::size_t comma = text.find(',');
  out += R"({"x":)";
  append_float(out, text.substr(1, comma - 1));
  out += R"(,"y":)";
  append_float(out, text.substr(comma + 1, text.size() - comma - 2));
  out += '}';
}

// From "a"=>"1", "b"=>NULL to a string that holds a JSON object.
void append_hstore(std::string& out, std::string_view text) {
  std::string object = "{";
  std::string word;
  while (!text.empty()) {
    if (text.front() == '"') {
      take_quoted(text, word);
      append_string(object, word);
      continue;
    }
    if (text.starts_with("=>")) object += ':';
    if (text.starts_with("NULL")) object += "null";
    if (text.starts_with(',')) object += ',';
    text.remove_prefix(1);
  }
  append_string(out, object + '}');
}

void take_quoted(std::string_view& text, std::string& contents) {
  contents.clear();
  std::size_t at = 1;
  for (; text.at(at) != '"'; ++at) {
    if (text[at] == '\\') ++at;
    contents += text.at(at);
  }
  text.remove_prefix(at + 1);
}

}  // namespace cleave::feed
