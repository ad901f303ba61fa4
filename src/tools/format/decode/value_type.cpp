#include "tools/format/decode/value_type.h"

#include <algorithm>
#include <utility>

namespace cleave::format {
namespace {

constexpr std::pair<std::string_view, Family> kFamilies[] = {
    {"text", Family::text},
    {"varchar", Family::text},
    {"bpchar", Family::text},
    {"citext", Family::text},
    {"bool", Family::boolean},
    {"float4", Family::floating},
    {"float8", Family::floating},
    {"numeric", Family::numeric},
    {"bytea", Family::bytea},
    {"bit", Family::bit},
    {"varbit", Family::varbit},
    {"uuid", Family::uuid},
    {"date", Family::date},
    {"time", Family::time},
    {"timetz", Family::time},
    {"timestamp", Family::timestamp},
    {"timestamptz", Family::timestamptz},
    {"interval", Family::interval},
    {"json", Family::json},
    {"jsonb", Family::jsonb},
    {"hstore", Family::hstore},
    {"point", Family::point},
    {"line", Family::figure},
    {"lseg", Family::figure},
    {"box", Family::figure},
    {"path", Family::figure},
    {"polygon", Family::figure},
    {"circle", Family::figure},
    {"geometry", Family::geometry},
    {"geography", Family::geometry},
    {"sparsevec", Family::sparse_vector},
};

// The modifier is 4 more than a precision in the high half and a signed scale of 11 bits.
ValueType declared_numeric(std::int32_t modifier) {
  const std::int32_t packed = modifier - 4;
  return {Family::numeric, packed >> 16, ((packed & 0x7FF) ^ 0x400) - 0x400};
}

}  // namespace

ValueType scalar_type(std::string_view name, std::int32_t modifier) {
  if (name == "int2") return {Family::integer, 16};
  if (name == "int4") return {Family::integer, 32};
  if (name == "int8") return {Family::integer, 64};
  if (name == "money")
    return {.family = Family::numeric, .precision = 19, .scale = 2, .currency_digits = 2};
  for (const auto& [known, family] : kFamilies) {
    if (known != name) continue;
    if (modifier < 0) return {family};
    return family == Family::numeric ? declared_numeric(modifier) : ValueType{family, modifier};
  }
  return {};
}

ValueType array_of(std::shared_ptr<const ValueType> element) {
  return {.family = Family::array, .element = std::move(element)};
}

}  // namespace cleave::format
