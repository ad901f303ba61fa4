#include "extension/cluster/sameness/named_settings.h"

#include "core/base/cached.h"
#include "extension/cluster/sameness/origin.h"
#include "extension/pg/function.h"
#include "extension/pg/invalidation.h"
#include "extension/pg/system_row.h"

extern "C" {
#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"
}

namespace cleave::extension::remote {
namespace {

// A function is given to workers along with a change to a table, a domain or a function.
CatalogWatch& function_watch() {
  static CatalogWatch watch{CatalogWatch::kRelations, PROCOID, CONSTROID};
  return watch;
}

std::string body_of(Oid function) {
  HeapTuple tuple =
      pg_call([&] { return SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function)); });
  if (tuple == nullptr) return {};
  const SystemRow row(ProcedureRelationId, tuple);
  if (!row.get(Anum_pg_proc_prosqlbody))
    return std::string{Call::bytes_of(row.get(Anum_pg_proc_prosrc).value())};
  return std::string{Call::bytes_of(pg_call(
      [&] { return OidFunctionCall1(F_PG_GET_FUNCTION_SQLBODY, ObjectIdGetDatum(function)); }))};
}

void add_settings_in(std::string body, std::set<std::string>& names) {
  constexpr std::string_view kCall = "current_setting";
  std::ranges::transform(body, body.begin(), pg_ascii_tolower);
  for (std::size_t at = 0; (at = body.find(kCall, at)) != std::string::npos;) {
    at = std::min(body.size(), body.find_first_not_of("(' \t\r\n", at + kCall.size()));
    const std::string name = body.substr(at, body.find('\'', at) - at);
    if (name.find('.') != std::string::npos && !name.starts_with("cleave.")) names.insert(name);
  }
}

std::set<std::string> find_named_settings() {
  const Arena arena;
  const AllocateIn in_arena(arena);
  std::set<std::string> names;
  const std::set<Oid> functions = copied_objects(ProcedureRelationId);
  for (const Oid function : functions) add_settings_in(body_of(function), names);
  if (!functions.empty() &&
      was_copied(ExtensionRelationId, pg_call(get_extension_oid, "pg_trgm", true))) {
    names.insert({"pg_trgm.similarity_threshold", "pg_trgm.strict_word_similarity_threshold",
                  "pg_trgm.word_similarity_threshold"});
  }
  return names;
}

}  // namespace

const std::set<std::string>& named_settings() {
  static Cached<std::set<std::string>> names;
  if (!IsTransactionState()) return names.last();
  return names.get(function_watch().version(), find_named_settings);
}

void forget_named_settings() { function_watch().note_change(); }

}  // namespace cleave::extension::remote
