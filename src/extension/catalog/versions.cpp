#include "extension/catalog/versions.h"

#include "core/base/version.h"
#include "extension/pg/function.h"
#include "extension/pg/system_row.h"

extern "C" {
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "utils/guc.h"
#include "utils/inval.h"
}

namespace cleave::extension {
namespace {

char* own_version = nullptr;
char* coordinators_version = nullptr;

}  // namespace

void define_version_settings() {
  constexpr int kNotInFiles = GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE;
  pg_call(DefineCustomStringVariable, "cleave.version", "The version of the loaded library.",
          nullptr, &own_version, version().data(), PGC_INTERNAL, kNotInFiles, nullptr, nullptr,
          nullptr);
  pg_call(DefineCustomStringVariable, "cleave.coordinator_version",
          "The version of the coordinator that has opened this session.", nullptr,
          &coordinators_version, "", PGC_BACKEND, kNotInFiles | GUC_NO_SHOW_ALL, nullptr, nullptr,
          nullptr);
}

std::optional<std::string> read_extension_version() {
  const Oid id = pg_call(get_extension_oid, "cleave", /*missing_ok=*/true);
  for (const SystemRow& row : SystemRow::matching(ExtensionRelationId, ExtensionOidIndexId,
                                                  {{Anum_pg_extension_oid, id}})) {
    return std::string{Call::bytes_of(row.get(Anum_pg_extension_extversion).value())};
  }
  return std::nullopt;
}

void announce_extension_version() { pg_call(CacheInvalidateRelcacheByRelid, ExtensionRelationId); }

Error version_mismatch(const std::string& extension) {
  Error error(
      sqlstate::kOtherVersion,
      "the cleave library has version {}, but the extension in this database has version {}",
      version(), extension);
  if (is_newer_version(extension)) {
    return std::move(error).with_hint(
        "Install cleave {} or later on this server, and restart the server.", extension);
  }
  return std::move(error).with_hint("Run ALTER EXTENSION cleave UPDATE in this database.");
}

bool has_coordinator() { return *coordinators_version != '\0'; }

void require_coordinators_version() {
  if (!has_coordinator() || coordinators_version == version()) return;
  throw Error(sqlstate::kOtherVersion, "the coordinator runs cleave {}, but this worker runs {}",
              coordinators_version, version())
      .with_hint(
          "Install the same version on every node, restart it, and run ALTER EXTENSION cleave "
          "UPDATE there.");
}

}  // namespace cleave::extension
