// The server takes a row filter or a column list for a partitioned table only if the publication
// has publish_via_partition_root. A distributed table needs no such option, because the decoder
// applies both to it. So the command runs with the option on, and the option is then turned off.

#include "extension/capture/decode/dropped_catalog.h"
#include "extension/capture/publication/hooks.h"
#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/catalog/scan.h"
#include "extension/cluster/node/nodes.h"
#include "extension/pg/names.h"
#include "extension/pg/process/background.h"
#include "extension/pg/scope.h"
#include "extension/pg/statement.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_rel.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace cleave::extension {
namespace {

constexpr const char* kViaRoot = "publish_via_partition_root";

bool is_partitioned(Oid table) {
  return pg_call(get_rel_relkind, table) == RELKIND_PARTITIONED_TABLE;
}

bool seems_to_hold_shards(Oid table) {
  const std::vector<Oid> partitions = lock_shards(table, NoLock);
  return !partitions.empty() &&
         table_of_apparent_shard(OpenRelation::briefly(partitions.front(), AccessShareLock).get());
}

// A parallel restore does not know that a publication depends on the rows of cleave's catalog. It
// does start on those first.
void await_restored_catalog(Oid table) {
  constexpr std::chrono::seconds kPatience{5};
  if (this_node() != kCoordinator || horizon_of(table) || !seems_to_hold_shards(table)) return;
  for (const Deadline limit = after(kPatience);
       (!find_distributed_table(table) || shards_of(table).empty()) && Clock::now() < limit;
       pg_call(AcceptInvalidationMessages)) {
    latch_waiter().sleep_until(after(Milliseconds{10}));
  }
}

bool holds_shards(Oid table) {
  // The catalog's rows come last, and the old server has accepted the filter.
  if (IsBinaryUpgrade) return is_partitioned(table);
  await_restored_catalog(table);
  const std::optional<DistributedTable> distributed = find_distributed_table(table);
  if (distributed) return distributed->holds_shards;
  // A worker's shell is published before it gets its first shard.
  return this_node() != kCoordinator && job_using(table);
}

DefElem* via_root_option(const List* options) {
  for (DefElem* option : nodes_of<DefElem>(options)) {
    if (strcmp(option->defname, kViaRoot) == 0) return option;
  }
  return nullptr;
}

void turn_on(DefElem* option) { option->arg = reinterpret_cast<Node*>(pg_call(makeBoolean, true)); }

void store_via_root(const char* publication, bool value) {
  CommandCounterIncrement();
  Relation publications = table_open(PublicationRelationId, RowExclusiveLock);
  HeapTuple row = SearchSysCacheCopy1(PUBLICATIONNAME, CStringGetDatum(publication));
  if (row == nullptr) elog(ERROR, "cache lookup failed for publication \"%s\"", publication);
  reinterpret_cast<Form_pg_publication>(GETSTRUCT(row))->pubviaroot = value;
  CatalogTupleUpdate(publications, &row->t_self, row);
  table_close(publications, RowExclusiveLock);
  CommandCounterIncrement();
}

// Locks as the command is about to. Null if the command is about to fail instead.
const Publication* lock_own_publication(const char* name) {
  const Oid id = get_publication_oid(name, /*missing_ok=*/true);
  if (id == InvalidOid || !owns_publication(id)) return nullptr;
  LockDatabaseObject(PublicationRelationId, id, 0, AccessExclusiveLock);
  return GetPublicationByName(name, /*missing_ok=*/true);
}

// With the command's own lock, so that no cutover changes the table's kind in between.
Oid lock_own_table(const PublicationTable* entry) {
  return pg_call(RangeVarGetRelidExtended, entry->relation, ShareUpdateExclusiveLock, 0,
                 RangeVarCallbackOwnsRelation, nullptr);
}

// Its changes are shown under its table's name, so the publication would deliver none of them.
void refuse_shard(Oid relation) {
  const std::optional<Shard> shard = find_shard(relation);
  if (!shard) return;
  const std::string table = relation_name(shard->table);
  throw Error(sqlstate::kWrongObjectType, "cannot add shard \"{}\" to a publication",
              relation_name(relation))
      .with_detail("Its changes are published as changes of \"{}\".", table)
      .with_hint("Publish \"{}\", with a row filter if only some of its rows are wanted.", table);
}

// Whether the command filters a distributed table, and would be right to accept all its filters.
bool filters_distributed_tables(const List* objects, bool via_root) {
  std::vector<PublicationTable*> distributed;
  bool filters_partitioned = false;
  for (const PublicationObjSpec* object : nodes_of<PublicationObjSpec>(objects)) {
    if (object->pubobjtype != PUBLICATIONOBJ_TABLE) continue;
    PublicationTable* entry = object->pubtable;
    const Oid table = lock_own_table(entry);
    refuse_shard(table);
    if (via_root || (entry->whereClause == nullptr && entry->columns == NIL)) continue;
    if (holds_shards(table)) {
      distributed.push_back(entry);
    } else if (is_partitioned(table)) {
      filters_partitioned = true;
    }
  }
  if (!filters_partitioned) return !distributed.empty();
  // The command will fail. This way its error names the table that is the reason.
  for (PublicationTable* entry : distributed) {
    entry->whereClause = nullptr;
    entry->columns = NIL;
  }
  return false;
}

bool is_filtered(const Publication* publication, Oid table) {
  HeapTuple member = SearchSysCacheCopy2(PUBLICATIONRELMAP, ObjectIdGetDatum(table),
                                         ObjectIdGetDatum(publication->oid));
  return member != nullptr && !(heap_attisnull(member, Anum_pg_publication_rel_prqual, nullptr) &&
                                heap_attisnull(member, Anum_pg_publication_rel_prattrs, nullptr));
}

bool has_filtered_distributed_tables(const Publication* publication) {
  bool found = false;
  for (const Oid table :
       oids_of(pg_call(GetPublicationRelations, publication->oid, PUBLICATION_PART_ROOT))) {
    if (!is_partitioned(table) || !pg_call(is_filtered, publication, table)) continue;
    if (!holds_shards(table)) return false;
    found = true;
  }
  return found;
}

// Each of these returns whether it has turned the option on, in the command or in the catalog.

bool lend_via_root(CreatePublicationStmt* command) {
  DefElem* option = via_root_option(command->options);
  const bool via_root = option != nullptr && pg_call(defGetBoolean, option);
  if (!filters_distributed_tables(command->pubobjects, via_root)) return false;
  if (option == nullptr) {
    option = pg_call([] { return makeDefElem(pstrdup(kViaRoot), nullptr, -1); });
    command->options = pg_call(lappend, command->options, option);
  }
  turn_on(option);
  return true;
}

bool lend_via_root(AlterPublicationStmt* command) {
  DefElem* option = via_root_option(command->options);
  const bool turns_off = option != nullptr && !pg_call(defGetBoolean, option);
  const bool adds_tables = command->options == NIL && command->action != AP_DropObjects;
  if (!turns_off && !adds_tables) return false;
  const Publication* publication = pg_call(lock_own_publication, command->pubname);
  if (publication == nullptr) return false;

  if (turns_off) {
    if (!has_filtered_distributed_tables(publication)) return false;
    turn_on(option);
  } else {
    if (!filters_distributed_tables(command->pubobjects, publication->pubviaroot)) return false;
    pg_call(store_via_root, command->pubname, true);
  }
  return true;
}

// The name of the publication whose option is to be turned off after the command, if any.
template <class Command>
const char* prepare(Statement& statement) {
  auto* command = statement.edit<Command>();
  return (IsBinaryUpgrade || extension_installed()) && lend_via_root(command) ? command->pubname
                                                                              : nullptr;
}

}  // namespace

void adapt_publication_command(Statement& statement) {
  const bool creates = IsA(statement.tree<Node>(), CreatePublicationStmt);
  const char* lent_to = nullptr;
  // A read-only transaction is left to the server, which refuses the command.
  if ((creates || IsA(statement.tree<Node>(), AlterPublicationStmt)) && !XactReadOnly) {
    lent_to = creates ? prepare<CreatePublicationStmt>(statement)
                      : prepare<AlterPublicationStmt>(statement);
  }
  statement.run();
  if (lent_to != nullptr) pg_call(store_via_root, lent_to, false);
}

}  // namespace cleave::extension
