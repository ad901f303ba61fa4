#include "extension/cluster/sameness/conventions.h"

#include <array>
#include <span>

#include "extension/cluster/node/protocol.h"
#include "extension/cluster/sameness/named_settings.h"
#include "extension/pg/tuple/portable.h"
#include "extension/pg/version.h"

namespace cleave::extension::remote {
namespace {

constexpr std::uint8_t kFirstConvention = 128;
constexpr std::uint8_t kNamedSetting = 255;
// A request has room for 64 kB of settings.
constexpr std::size_t kMostSettingBytes = 60000;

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
                   Convention{"DateStyle", portable_value("DateStyle")},
                   Convention{"IntervalStyle", portable_value("IntervalStyle")},
                   Convention{"extra_float_digits", portable_value("extra_float_digits")},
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

// Null if the session has none.
const char* value_of(const std::string& name) {
  return pg_call(GetConfigOption, name.c_str(), /*missing_ok=*/true, false);
}

}  // namespace

void set_as_anyone(const std::string& name, const std::string& value) {
  pg_call(set_config_option_ext, name.c_str(), value.c_str(), PGC_USERSET, PGC_S_SESSION,
          InvalidOid, GUC_ACTION_SET, true, DEBUG1, false);
}

void put_conventions(std::string& out) {
  std::uint8_t number = kFirstConvention;
  for (const Convention& each : all_conventions()) {
    if (const std::string_view value = each.value(); value != each.usual) {
      put(out, number);
      put(out, value);
    }
    ++number;
  }
  for (const std::string& name : named_settings()) {
    const char* value = value_of(name);
    if (value == nullptr) continue;
    put(out, kNamedSetting);
    put(out, name);
    put(out, std::string_view{value});
    if (out.size() > kMostSettingBytes) {
      throw Error(sqlstate::kNotSupported, "setting \"{}\" is too long to send to workers", name)
          .with_detail("A function of an index, check or domain reads it there.")
          .with_hint("Keep the settings that such functions read below {} bytes.",
                     kMostSettingBytes);
    }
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
  // A session never loses one of these, so none has to be given up.
  while (!in.done()) {
    in.tag();
    const std::string name{in.text()};
    const std::string_view wanted = in.text();
    if (const char* value = value_of(name); value != nullptr && value == wanted) continue;
    set_as_anyone(name, std::string{wanted});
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
  for (const std::string& name : named_settings()) {
    const char* value = value_of(name);
    if (value == nullptr) continue;
    blocks.push_back(
        sql("PERFORM cleave_internal.set_as_anyone({}, {});", Text{name}, Text{value}));
  }
  return sql("DO {}", Text{sql("BEGIN {} END", Sql::join(blocks, " ")).text()});
}

}  // namespace cleave::extension::remote
