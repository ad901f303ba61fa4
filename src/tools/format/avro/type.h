#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cleave::format::avro {

// The property of a field that has the name from before it was made valid.
inline constexpr std::string_view kOriginalName = "cleave.name";
// The connect.name of a union's last branch, which has the JSON of what the others cannot hold.
inline constexpr std::string_view kMisfit = "cleave.Misfit";

// An Avro schema, with what it says in Kafka Connect's terms. The Avro library drops that part.
struct Type {
  enum class Kind : std::uint8_t {
    boolean,
    int32,
    int64,
    float32,
    float64,
    bytes,
    string,
    null,
    fixed,
    enumeration,
    array,
    map,
    record,
    choice,
  };

  Kind kind = Kind::null;
  // As a field of a record.
  std::string field{};
  // Kafka Connect's name, and its parameters as a JSON object. Either may be empty.
  std::string semantic{};
  std::string parameters{};
  std::vector<std::string> symbols{};
  std::int64_t size = 0;
  // A record's fields, a union's branches, or the one type of an array's or a map's elements.
  std::vector<Type> parts{};

  bool is_misfit() const { return kind == Kind::string && semantic == kMisfit; }
  // Of a union, the one branch for ordinary values. Otherwise this.
  const Type& usual() const;
};

// Of the last text; the others define the names that it uses. Throws kUnreadable.
Type parse_schema(const std::vector<std::string>& texts);

// The schema as Kafka Connect's JSON converter writes it.
std::string connect_schema(const Type& type);

}  // namespace cleave::format::avro
