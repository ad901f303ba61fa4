#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

namespace cleave::format {

// Types that take the same text.
enum class Family : std::uint8_t {
  other,
  text,
  boolean,
  integer,
  floating,
  numeric,
  bytea,
  bit,
  varbit,
  uuid,
  date,
  time,
  timestamp,
  timestamptz,
  interval,
  json,
  jsonb,
  hstore,
  point,
  // PostgreSQL's other geometric types.
  figure,
  geometry,
  sparse_vector,
  array,
};

struct ValueType {
  Family family = Family::other;
  // As declared: bits of an integer or bit string, digits of a numeric, decimals of a second.
  std::optional<int> precision = std::nullopt;
  std::optional<int> scale = std::nullopt;
  // Between such values in an array.
  char delimiter = ',';
  std::shared_ptr<const ValueType> element = nullptr;
  // For money, how many decimals the database's currency has.
  std::optional<int> currency_digits = std::nullopt;

  template <class... Families>
  bool is(Families... families) const {
    return ((family == families) || ...);
  }
  bool is_number() const { return is(Family::integer, Family::floating, Family::numeric); }
  bool is_json() const { return is(Family::json, Family::jsonb); }
};

// From the name and the modifier in the catalog.
ValueType scalar_type(std::string_view name, std::int32_t modifier);
ValueType array_of(std::shared_ptr<const ValueType> element);

}  // namespace cleave::format
