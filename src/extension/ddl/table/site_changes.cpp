#include "extension/ddl/table/site_changes.h"

#include "core/base/cached.h"
#include "extension/catalog/scan.h"
#include "extension/cluster/mirror/extension.h"
#include "extension/cluster/node/nodes.h"
#include "extension/ddl/carry/refresh.h"
#include "extension/ddl/table/hooks.h"
#include "extension/pg/function.h"
#include "extension/pg/invalidation.h"
#include "extension/pg/statement.h"
#include "extension/pg/system_row.h"
#include "extension/pg/transaction.h"

extern "C" {
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_dict.h"
#include "executor/executor.h"
#include "tcop/utility.h"
#include "utils/inval.h"
}

namespace cleave::extension {
namespace {

struct Unsent {
  // Whether an object that workers have may now need another.
  bool needs = false;
  // Whether a system catalog was edited, which names no object.
  bool everything = false;
  // Extensions.
  std::set<Oid> members;
  std::set<Oid> rows;

  bool any() const { return needs || everything || !members.empty() || !rows.empty(); }
};

Unsent& unsent() { return Transaction::part<Unsent>(); }

std::unordered_map<Oid, Oid> read_configuration_tables() {
  std::unordered_map<Oid, Oid> extensions;
  for (const SystemRow& row : SystemRow::matching(ExtensionRelationId, InvalidOid, {})) {
    const auto& form = row.as<FormData_pg_extension>();
    const std::optional<Datum> tables = row.get(Anum_pg_extension_extconfig);
    if (!tables || strcmp(NameStr(form.extname), "cleave") == 0) continue;
    for (const Datum id : Call::elements_of(*tables)) extensions[DatumGetObjectId(id)] = form.oid;
  }
  return extensions;
}

// The extension that declares the table as one with rows of the site's. Every write asks.
Oid extension_configured_by(Oid table) {
  static CatalogWatch watch{CatalogWatch::kRelations};
  static Cached<std::unordered_map<Oid, Oid>> known;
  const auto& extensions = known.get(watch.version(), read_configuration_tables);
  const auto found = extensions.find(table);
  return found != extensions.end() ? found->second : InvalidOid;
}

void send_unsent() {
  // The outer statement goes first, because an extension's script runs on the workers too.
  if (Transaction::find<Unsent>() == nullptr || !unsent().any() || is_changing_definitions())
    return;
  const Unsent changes = std::exchange(unsent(), {});
  if (!extension_installed() || worker_nodes().empty()) return;
  next_command();
  if (changes.everything) return refresh_copies();
  const auto align = [](const std::set<Oid>& extensions, void (*on_node)(NodeId, Oid)) {
    for (const Oid extension : extensions) {
      take_turn_on({ExtensionRelationId, extension});
      for (const Copy copy : copies_of({ExtensionRelationId, extension}))
        on_node(copy.node, extension);
    }
  };
  if (changes.needs) provide_new_needs();
  align(changes.members, align_members);
  align(changes.rows, align_rows);
  // Plans have left to workers what may no longer be the same there.
  if (changes.needs || !changes.members.empty()) pg_call(CacheInvalidateRelcacheAll);
}

}  // namespace

bool note_site_change(Object object) {
  if (object.catalog == ExtensionRelationId) {
    unsent().members.insert(object.id);
    unsent().rows.insert(object.id);
  }
  if (object.catalog != ProcedureRelationId && object.catalog != TSConfigRelationId &&
      object.catalog != TSDictionaryRelationId) {
    return false;
  }
  // A stored regconfig, or a function's body, can name a configuration that is new.
  unsent().needs |= object.id < FirstNormalObjectId || object.catalog == TSConfigRelationId;
  const Oid extension = pg_call(getExtensionOfObject, object.catalog, object.id);
  if (extension != InvalidOid) unsent().members.insert(extension);
  return extension != InvalidOid;
}

void note_written_table(Oid table) {
  if (table == ProcedureRelationId || table == TSDictionaryRelationId) unsent().everything = true;
  if (const Oid extension = extension_configured_by(table)) unsent().rows.insert(extension);
}

void send_site_changes(Statement& statement) {
  const RangeVar* loaded = statement.loaded_table();
  statement.run();
  if (loaded != nullptr)
    note_written_table(pg_call([&] { return RangeVarGetRelid(loaded, NoLock, true); }));
  if (!statement.is_subcommand()) send_unsent();
}

void send_site_changes_of_query(const QueryDesc* query) {
  const List* written = query->estate->es_opened_result_relations;
  if (written == NIL) return;
  pg_entry([&] {
    for (int at = 0; at < list_length(written); ++at)
      note_written_table(
          static_cast<ResultRelInfo*>(list_nth(written, at))->ri_RelationDesc->rd_id);
    send_unsent();
  });
}

void drop_site_changes() {
  if (Transaction::find<Unsent>() != nullptr && !is_changing_definitions()) unsent() = {};
}

}  // namespace cleave::extension
