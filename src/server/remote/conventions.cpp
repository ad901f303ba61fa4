#include "server/remote/conventions.h"

#include <array>
#include <span>

#include "server/bridge/version.h"
#include "server/remote/protocol.h"

namespace cleave::server::remote {
namespace {

constexpr std::uint8_t kFirstConvention = 128;

struct Convention {
  std::string_view name;
  // The value that need not be sent.
  std::string_view usual;
  // A worker has a text search configuration of the site's only where it could matter.
  bool may_be_unknown = false;
  const config_generic* setting = nullptr;

  // From the server's own record, because every request looks at each.
  std::string_view value() const {
    if (setting->vartype == PGC_STRING)
      return *reinterpret_cast<const config_string*>(setting)->variable;
    if (setting->vartype == PGC_ENUM) {
      const auto* choice = reinterpret_cast<const config_enum*>(setting);
      const config_enum_entry* option = choice->options;
      while (option->val != *choice->variable) ++option;
      return option->name;
    }
    // Floats are written in full at any number of extra digits above zero.
    if (*reinterpret_cast<const config_int*>(setting)->variable > 0) return usual;
    return pg_call(GetConfigOption, setting->name, false, false);
  }
};

const auto& all_conventions() {
  static const auto conventions = [] {
    std::array all{Convention{"TimeZone", "UTC"},
                   Convention{"timezone_abbreviations", "Default"},
                   Convention{"DateStyle", "ISO, MDY"},
                   Convention{"IntervalStyle", "postgres"},
                   Convention{"extra_float_digits", "3"},
                   Convention{"default_text_search_config", "pg_catalog.english", true}};
    int count = 0;
    config_generic** first = pg_call(all_settings, &count);
    const std::span settings(first, count);
    for (Convention& each : all)
      each.setting = *std::ranges::find(settings, each.name, &config_generic::name);
    return all;
  }();
  return conventions;
}

}  // namespace

void put_conventions(std::string& out) {
  std::uint8_t number = kFirstConvention;
  for (const Convention& each : all_conventions()) {
    if (const std::string_view value = each.value(); value != each.usual) {
      put(out, number);
      put(out, value);
    }
    ++number;
  }
}

void follow_conventions(ByteReader& in) {
  std::uint8_t number = kFirstConvention;
  for (const Convention& each : all_conventions()) {
    std::string_view wanted = each.usual;
    if (in.rest().starts_with(static_cast<char>(number++))) {
      in.tag();
      wanted = in.text();
    }
    if (wanted == each.value()) continue;
    pg_call(set_config_option, each.name.data(), wanted.data(), PGC_USERSET, PGC_S_SESSION,
            GUC_ACTION_SET, true, each.may_be_unknown ? DEBUG1 : ERROR, false);
  }
}

Sql statement_for_conventions() {
  std::vector<Sql> blocks;
  for (const Convention& each : all_conventions()) {
    blocks.push_back(
        sql("BEGIN PERFORM set_config({}, {}, false); {} END;", Text{std::string{each.name}},
            Text{std::string{each.value()}},
            each.may_be_unknown ? sql("EXCEPTION WHEN invalid_parameter_value THEN") : Sql{}));
  }
  return sql("DO {}", Text{sql("BEGIN {} END", Sql::join(blocks, " ")).text()});
}

}  // namespace cleave::server::remote
