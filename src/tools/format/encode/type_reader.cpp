#include "tools/format/encode/type_reader.h"

#include "tools/format/literals.h"

namespace cleave::format {

FieldType TypeReader::of(change::TypeId type, std::int32_t modifier) {
  const std::pair key{type, modifier};
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  return known_.emplace(key, look_up(type, modifier)).first->second;
}

FieldType TypeReader::look_up(change::TypeId type, std::int32_t modifier) {
  // Only a type that is written in C has its encoding by name: anyone may call a table "point".
  const Rows found = node_.query(sql(
      R"(SELECT CASE typtype WHEN 'b' THEN typname ELSE 'text' END, nullif(typbasetype, 0), typtypmod,
                CASE WHEN typoutput = 'array_out'::regproc AND typdelim = ',' THEN typelem END,
                typtype = 'e'
         FROM pg_type WHERE oid = {}::oid)",
      type));
  if (found.empty()) return field_type("text", -1);
  const Row& row = found.front();
  if (const auto base = row.maybe<change::TypeId>(1)) return of(*base, row.get<std::int32_t>(2));
  if (const auto element_type = row.maybe<change::TypeId>(3)) {
    FieldType element = of(*element_type, modifier);
    // An array of a domain over an array is not one of two dimensions.
    if (element.array) element = field_type("text", -1);
    element.array = true;
    return element;
  }
  if (row.get<bool>(4)) {
    return enum_type(node_.values<std::string>(sql(
        "SELECT enumlabel FROM pg_enum WHERE enumtypid = {}::oid ORDER BY enumsortorder", type)));
  }
  const auto name = row.get<std::string>(0);
  return name == "money" ? money_type(money_digits(coordinator_)) : field_type(name, modifier);
}

}  // namespace cleave::format
