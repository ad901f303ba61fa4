#include "extension/capture/decode/decoder_path.h"

#include <dlfcn.h>

#include <filesystem>
#include <span>

#include "extension/pg/guard.h"
#include "extension/pg/version.h"

extern "C" {
#include "utils/guc.h"
#include "utils/guc_tables.h"
}

namespace cleave::extension {
namespace {

constexpr const char* kSetting = "dynamic_library_path";

GucStringCheckHook next_check = nullptr;

// Beside this library, which is in $libdir unless the installation is staged.
const std::string& decoder_directory() {
  static const std::string directory = [] {
    Dl_info library{};
    dladdr(&next_check, &library);
    const auto home = std::filesystem::path(library.dli_fname).parent_path();
    return (home == pkglib_path ? "$libdir" : home.string()) + "/cleave_decoders";
  }();
  return directory;
}

std::string with_decoders_first(const std::string& path) {
  if (path.empty()) return decoder_directory();
  if ((path + ':').starts_with(decoder_directory() + ':')) return path;
  return decoder_directory() + ':' + path;
}

// The server passes every new value through here, wherever it comes from, and owns the result.
bool check_path(char** value, void** extra, GucSource source) {
  char* extended =
      pg_entry([&] { return pg_call(copy_setting_text, with_decoders_first(*value).c_str()); });
  if (extended == nullptr) return false;
  free_setting_text(*value);
  *value = extended;
  return next_check == nullptr || next_check(value, extra, source);
}

config_string& find_setting() {
  int count = 0;
  config_generic** settings = pg_call(all_settings, &count);
  for (config_generic* setting : std::span(settings, count)) {
    if (strcmp(setting->name, kSetting) == 0) return *reinterpret_cast<config_string*>(setting);
  }
  throw Error(sqlstate::kInternal, "the server has no setting {}", kSetting);
}

}  // namespace

void put_decoders_on_library_path() {
  config_string& setting = find_setting();
  next_check = setting.check_hook;
  setting.check_hook = check_path;
  // Under the value's own source, so that the configuration file can still change it.
  const std::string current = *setting.variable;
  pg_call(SetConfigOption, kSetting, current.c_str(), PGC_POSTMASTER, setting.gen.source);
}

}  // namespace cleave::extension
