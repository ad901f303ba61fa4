#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace cleave::format::decode {

inline constexpr std::size_t kMaxMessageBytes = std::size_t{64} << 20U;
inline constexpr std::size_t kMaxValues = 2'000'000;
inline constexpr int kMaxDepth = 128;

// A parsed value. Those inside it follow it in memory, so it is only ever used by reference.
struct Json {
  enum class Kind : std::uint8_t { null, boolean, number, string, array, object };

  class Iterator {
   public:
    explicit Iterator(const Json* at) : at_(at) {}
    const Json& operator*() const { return *at_; }
    void operator++() { at_ += at_->extent; }
    bool operator==(const Iterator&) const = default;

   private:
    const Json* at_;
  };

  Kind kind = Kind::null;
  // Whether `text` is known to have no NUL character.
  bool without_nul = false;
  // How many values this is, with all that are inside it.
  std::uint32_t extent = 1;
  // How many elements or members it has.
  std::uint32_t size = 0;
  // Where it starts in the text that was parsed.
  std::uint32_t offset = 0;
  // Its name, in an object.
  std::string_view name = {};
  // A string's contents, or a number or boolean as it was written.
  std::string_view text = {};

  bool is_null() const { return kind == Kind::null; }
  bool is_boolean() const { return kind == Kind::boolean; }
  bool is_number() const { return kind == Kind::number; }
  bool is_string() const { return kind == Kind::string; }
  bool is_array() const { return kind == Kind::array; }
  bool is_object() const { return kind == Kind::object; }

  Iterator begin() const { return Iterator{this + 1}; }
  Iterator end() const { return Iterator{this + extent}; }
  // Null if there is no such member.
  const Json* find(std::string_view member) const;
  // A JSON null if there is no such member.
  const Json& operator[](std::string_view member) const;
};

// Keeps its memory from one text to the next.
class JsonParser {
 public:
  JsonParser();
  ~JsonParser();

  // Checks all of the text. The result is valid until the next call.
  const Json& parse(std::string_view text);

 private:
  class State;
  std::unique_ptr<State> state_;
};

bool is_json_number(std::string_view text);
void append_json(std::string& out, const Json& value);
// The start of a value, for an error.
std::string excerpt(const Json& value);
std::string excerpt(std::string_view text);

}  // namespace cleave::format::decode
