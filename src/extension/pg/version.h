#pragma once

// Everything that differs between PostgreSQL 15, 16, 17 and 18. No other file tests the version.
// These are calls into the server: any of them may raise an error, so they go through pg_call.

#include <array>

#include "extension/pg/client.h"
#include "extension/pg/guard.h"

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "cleave needs PostgreSQL 15, 16, 17 or 18: set PG_CONFIG to the pg_config of one of them"
#endif

extern "C" {
#include "access/amapi.h"
#include "access/attmap.h"
#include "access/genam.h"
#include "access/tableam.h"
#include "access/tupconvert.h"
#include "catalog/heap.h"
#include "catalog/pg_auth_members.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_database.h"
#include "catalog/pg_publication.h"
#include "catalog/storage.h"
#include "commands/defrem.h"
#include "commands/explain.h"
#include "commands/vacuum.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "parser/parse_type.h"
#include "pgstat.h"
#include "replication/reorderbuffer.h"
#include "replication/slot.h"
#include "replication/walsender_private.h"
#include "rewrite/rewriteHandler.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "utils/acl.h"
#include "utils/guc_tables.h"
#include "utils/lsyscache.h"
#if PG_VERSION_NUM >= 160000
#include "nodes/miscnodes.h"
#endif
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif
}

// NOLINTBEGIN(misc-unused-parameters): each version uses its own share of the parameters.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

namespace cleave::extension {

// ---- Changed in minor releases ----

// As the checkpointer has announced it. A backend may not have read the new setting yet.
inline bool has_no_synchronous_standbys() {
#ifdef SYNC_STANDBY_DEFINED
  return WalSndCtl->sync_standbys_status == SYNC_STANDBY_INIT;
#else
  return !WalSndCtl->sync_standbys_defined;
#endif
}

// ---- Changed in 16 ----

#if PG_VERSION_NUM >= 160000

using FileLocator = RelFileLocator;
inline FileLocator files_of(Relation relation) { return relation->rd_locator; }
inline Oid file_number_of(Relation relation) { return relation->rd_locator.relNumber; }
inline SubTransactionId new_files_since(Relation relation) {
  return relation->rd_firstRelfilelocatorSubid;
}
inline void assume_new_files(Relation relation) { RelationAssumeNewRelfilelocator(relation); }
inline constexpr auto kSetNewFiles = &TableAmRoutine::relation_set_new_filelocator;

inline bool owns_relation(Oid id) { return object_ownercheck(RelationRelationId, id, GetUserId()); }
inline bool owns_publication(Oid id) {
  return object_ownercheck(PublicationRelationId, id, GetUserId());
}
inline bool owns_database() {
  return object_ownercheck(DatabaseRelationId, MyDatabaseId, GetUserId());
}
inline constexpr bool kMembershipsHaveOptions = true;
inline bool lets_inherit(const FormData_pg_auth_members& grant) { return grant.inherit_option; }
inline bool lets_set_role(const FormData_pg_auth_members& grant) { return grant.set_option; }

// The rights that a query needs on one of its tables.
using Rights = RTEPermissionInfo;
// From the arguments of ExecutorCheckPerms_hook.
inline const List* rights_to_check(const List* tables, const List* rights, bool raises) {
  return rights;
}
inline Rights* rights_on(const Query* query, RangeTblEntry* table) {
  return table->perminfoindex != 0 ? getRTEPermissionInfo(query->rteperminfos, table) : nullptr;
}
// Returns the entry's new rights, which ask for nothing.
inline Rights* clear_rights_on(Query* query, RangeTblEntry* table) {
  table->perminfoindex = 0;
  return addRTEPermissionInfo(&query->rteperminfos, table);
}
inline void take_tables_of(const Query* query, PlannedStmt* plan) {
  plan->rtable = static_cast<List*>(copyObjectImpl(query->rtable));
  plan->permInfos = static_cast<List*>(copyObjectImpl(query->rteperminfos));
}

// Which indexes need an entry for an updated row.
using IndexNeeds = TU_UpdateIndexes;
inline constexpr IndexNeeds kNoIndexes = TU_None;
inline constexpr IndexNeeds kAllIndexes = TU_All;
inline bool needs_entry(IndexNeeds needs, Relation index) {
  return needs == TU_All || (needs == TU_Summarizing && index->rd_indam->amsummarizing);
}
// Returns the indexes whose uniqueness is in doubt. With `conflict`, a duplicate is no error.
inline List* insert_index_entries(ResultRelInfo* table, TupleTableSlot* row, EState* state,
                                  IndexNeeds needs, bool updated, bool* conflict, List* arbiters) {
  return ExecInsertIndexTuples(table, row, state, updated, conflict != nullptr, conflict, arbiters,
                               needs == TU_Summarizing);
}
inline void count_update(Relation table) { pgstat_count_heap_update(table, false, false); }

// Prepares a partition that the server has not routed a row to.
inline void map_columns_from_root(ResultRelInfo* partition) {}
// For each column of `model`, its number in `other`.
inline AttrMap* numbers_by_name(TupleDesc other, TupleDesc model) {
  return build_attrmap_by_name(other, model, /*missing_ok=*/false);
}
inline Oid define_index(Oid table, IndexStmt* statement, Oid parent, bool checks) {
  return DefineIndex(table, statement, InvalidOid, parent, InvalidOid, /*total_parts=*/-1,
                     /*is_alter_table=*/false, checks, checks, /*skip_build=*/false, /*quiet=*/true)
      .objectId;
}
inline Node* flatten_joins(Query* query, Node* expression) {
  return flatten_join_alias_vars(nullptr, query, expression);
}
// Whether this may be the whole row of a join under an outer join, at which flatten_joins() fails.
inline bool resists_flattening(const Var* column) {
  return column->varattno == InvalidAttrNumber && column->vartype == RECORDOID &&
         column->varnullingrels != nullptr;
}
// Gives InvalidOid for a type that does not exist, if that is allowed.
inline void parse_type(const char* text, Oid* type, std::int32_t* modifier, bool missing_ok) {
  ErrorSaveContext ignored{};
  ignored.type = T_ErrorSaveContext;
  if (!parseTypeString(text, type, modifier,
                       missing_ok ? reinterpret_cast<Node*>(&ignored) : nullptr)) {
    *type = InvalidOid;
  }
}

inline config_generic** all_settings(int* count) { return get_guc_variables(count); }
// The memory of a text setting's value. The copy is null if there is none left.
inline char* copy_setting_text(const char* text) { return guc_strdup(LOG, text); }
inline void free_setting_text(char* text) { guc_free(text); }

inline bool is_invalidated(const ReplicationSlot* slot) {
  return slot->data.invalidated != RS_INVAL_NONE;
}

#else

using FileLocator = RelFileNode;
inline FileLocator files_of(Relation relation) { return relation->rd_node; }
inline Oid file_number_of(Relation relation) { return relation->rd_node.relNode; }
inline SubTransactionId new_files_since(Relation relation) {
  return relation->rd_firstRelfilenodeSubid;
}
inline void assume_new_files(Relation relation) { RelationAssumeNewRelfilenode(relation); }
inline constexpr auto kSetNewFiles = &TableAmRoutine::relation_set_new_filenode;

inline bool owns_relation(Oid id) { return pg_class_ownercheck(id, GetUserId()); }
inline bool owns_publication(Oid id) { return pg_publication_ownercheck(id, GetUserId()); }
inline bool owns_database() { return pg_database_ownercheck(MyDatabaseId, GetUserId()); }
inline constexpr bool kMembershipsHaveOptions = false;
inline bool lets_inherit(const FormData_pg_auth_members& grant) { return true; }
inline bool lets_set_role(const FormData_pg_auth_members& grant) { return true; }

using Rights = RangeTblEntry;
inline const List* rights_to_check(const List* tables, bool raises) { return tables; }
inline Rights* rights_on(const Query* query, RangeTblEntry* table) { return table; }
inline Rights* clear_rights_on(Query* query, RangeTblEntry* table) {
  table->requiredPerms = 0;
  table->selectedCols = table->updatedCols = table->extraUpdatedCols = nullptr;
  return table;
}
inline void take_tables_of(const Query* query, PlannedStmt* plan) {
  plan->rtable = static_cast<List*>(copyObjectImpl(query->rtable));
}

using IndexNeeds = bool;
inline constexpr IndexNeeds kNoIndexes = false;
inline constexpr IndexNeeds kAllIndexes = true;
inline bool needs_entry(IndexNeeds needs, Relation index) { return needs; }
inline List* insert_index_entries(ResultRelInfo* table, TupleTableSlot* row, EState* state,
                                  IndexNeeds needs, bool updated, bool* conflict, List* arbiters) {
  return ExecInsertIndexTuples(table, row, state, updated, conflict != nullptr, conflict, arbiters);
}
inline void count_update(Relation table) { pgstat_count_heap_update(table, false); }

inline void map_columns_from_root(ResultRelInfo* partition) {
  partition->ri_RootToPartitionMap = convert_tuples_by_name(
      partition->ri_RootResultRelInfo->ri_RelationDesc->rd_att, partition->ri_RelationDesc->rd_att);
}
inline AttrMap* numbers_by_name(TupleDesc other, TupleDesc model) {
  return build_attrmap_by_name(other, model);
}
inline Oid define_index(Oid table, IndexStmt* statement, Oid parent, bool checks) {
  return DefineIndex(table, statement, InvalidOid, parent, InvalidOid, /*is_alter_table=*/false,
                     checks, checks, /*skip_build=*/false, /*quiet=*/true)
      .objectId;
}
inline Node* flatten_joins(Query* query, Node* expression) {
  return flatten_join_alias_vars(query, expression);
}
inline bool resists_flattening(const Var* column) { return false; }
inline void parse_type(const char* text, Oid* type, std::int32_t* modifier, bool missing_ok) {
  parseTypeString(text, type, modifier, missing_ok);
}

inline config_generic** all_settings(int* count) {
  *count = GetNumConfigOptions();
  return get_guc_variables();
}
inline char* copy_setting_text(const char* text) { return strdup(text); }
inline void free_setting_text(char* text) { free(text); }

inline bool is_invalidated(const ReplicationSlot* slot) {
  return slot->data.restart_lsn == InvalidXLogRecPtr;
}

#endif

// ---- Changed in 17 ----

#if PG_VERSION_NUM >= 170000

// Below MaxBackends, and no other running backend's.
inline int number_of(const PGPROC* process) { return GetNumberFromPGProc(process); }
inline bool is_transaction_overdue() { return TransactionTimeoutPending != 0; }
inline bool is_background_process() { return AmBackgroundWorkerProcess(); }
inline bool client_has_sent_more() { return pq_buffer_remaining_data() > 0; }
// The set outlives the transaction.
inline WaitEventSet* create_event_set(int size) { return CreateWaitEventSet(nullptr, size); }

// An old or new row of a ReorderBufferChange.
using DecodedRow = HeapTupleData;
inline HeapTuple tuple_in(DecodedRow* row) { return row; }

// A partition's columns repeat its table's identity.
inline constexpr bool kPartitionsHaveIdentity = true;
inline constexpr bool kHasTransactionTimeout = true;
inline constexpr AclMode kMaintainRight = ACL_MAINTAIN;
inline bool may_maintain(Oid relation) {
  return pg_class_aclcheck(relation, GetUserId(), ACL_MAINTAIN) == ACLCHECK_OK;
}
inline bool sets_expression(const AlterTableCmd* action) {
  return action->subtype == AT_SetExpression;
}
inline List* merge_actions_of(const ResultRelInfo* table) {
  List* all = NIL;
  for (const List* some : table->ri_MergeActions) all = list_concat(all, some);
  return all;
}
// Releases what the index has kept for further inserts.
inline void end_inserts(Relation index, IndexInfo* info) { index_insert_cleanup(index, info); }
// Takes the next block that ANALYZE asks for, without reading it. False if there is none.
inline bool take_sample_block(ReadStream* blocks) {
  BufferAccessStrategy unused = nullptr;
  return read_stream_next_block(blocks, &unused) != InvalidBlockNumber;
}
inline void tell_own_rows_by(TupleTableSlotOps& slot, bool (*is_own)(TupleTableSlot*)) {
  slot.is_current_xact_tuple = is_own;
}

#else

inline int number_of(const PGPROC* process) { return process->pgprocno; }
inline bool is_transaction_overdue() { return false; }
inline bool is_background_process() { return IsBackgroundWorker; }
inline bool client_has_sent_more() { return pq_buffer_has_data(); }
inline WaitEventSet* create_event_set(int size) {
  return CreateWaitEventSet(TopMemoryContext, size);
}

using DecodedRow = ReorderBufferTupleBuf;
inline HeapTuple tuple_in(DecodedRow* row) { return &row->tuple; }

inline constexpr bool kPartitionsHaveIdentity = false;
inline constexpr bool kHasTransactionTimeout = false;
inline constexpr AclMode kMaintainRight = ACL_NO_RIGHTS;
inline bool may_maintain(Oid relation) { return owns_relation(relation); }
inline bool sets_expression(const AlterTableCmd* action) { return false; }
inline List* merge_actions_of(const ResultRelInfo* table) {
  return list_concat_copy(table->ri_matchedMergeAction, table->ri_notMatchedMergeAction);
}
inline void end_inserts(Relation index, IndexInfo* info) {}
inline bool take_sample_block(BlockNumber block, BufferAccessStrategy strategy) { return true; }
// The server asks for the row's xmin instead.
inline void tell_own_rows_by(TupleTableSlotOps& slot, bool (*is_own)(TupleTableSlot*)) {}

#endif

// ---- Changed in 18 ----

// The columns and operators of a constraint. All but `own` are for foreign keys.
struct ConstraintColumns {
  int count = 0;
  int foreign_count = 0;
  int set_on_delete_count = 0;
  std::array<AttrNumber, INDEX_MAX_KEYS> own{};
  std::array<AttrNumber, INDEX_MAX_KEYS> referenced{};
  std::array<AttrNumber, INDEX_MAX_KEYS> set_on_delete{};
  std::array<std::array<Oid, INDEX_MAX_KEYS>, 3> operators{};
};

#if PG_VERSION_NUM >= 180000
#define CLEAVE_SINCE_18(argument) argument,
#else
#define CLEAVE_SINCE_18(argument)
#endif

// Stores a constraint like `form`, as one that is inherited.
inline Oid store_inherited(const FormData_pg_constraint& form, const char* name, Oid parent,
                           const ConstraintColumns& columns) {
  // clang-format off
  return CreateConstraintEntry(
      name, form.connamespace, form.contype, form.condeferrable, form.condeferred,
      CLEAVE_SINCE_18(form.conenforced) form.convalidated, parent, form.conrelid,
      columns.own.data(), columns.count, columns.count, InvalidOid, form.conindid, form.confrelid,
      columns.referenced.data(), columns.operators[0].data(), columns.operators[1].data(),
      columns.operators[2].data(), columns.foreign_count, form.confupdtype, form.confdeltype,
      columns.set_on_delete.data(), columns.set_on_delete_count, form.confmatchtype, nullptr,
      nullptr, nullptr, /*conIsLocal=*/false, /*conInhCount=*/1, /*conNoInherit=*/false,
      CLEAVE_SINCE_18(form.conperiod) /*is_internal=*/true);
  // clang-format on
}

inline IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int keys) {
  return index_beginscan(table, index, snapshot, CLEAVE_SINCE_18(nullptr) keys, 0);
}

inline void set_frozen_ids(Relation table, TransactionId frozen, MultiXactId oldest_multi) {
  const FormData_pg_class& form = *table->rd_rel;
  // clang-format off
  vac_update_relstats(table, form.relpages, form.reltuples, form.relallvisible,
                      CLEAVE_SINCE_18(form.relallfrozen) form.relhasindex, frozen, oldest_multi,
                      nullptr, nullptr, /*in_outer_xact=*/false);
  // clang-format on
}

#undef CLEAVE_SINCE_18

// Before 18 no constraint or column is of these kinds.
inline constexpr char kNotNullConstraint = 'n';
inline constexpr char kVirtualColumn = 'v';

#if PG_VERSION_NUM >= 180000

inline void acquire_slot(const char* name) {
  ReplicationSlotAcquire(name, /*nowait=*/true, /*error_if_invalid=*/false);
}
inline void report_vacuum(Oid table, PgStat_Counter rows) {
  pgstat_report_vacuum(table, false, rows, 0, GetCurrentTimestamp());
}
inline void run_forward(QueryDesc* query, bool once) {
  ExecutorRun(query, ForwardScanDirection, 0);
}
// Must follow any direct change of a descriptor's column.
inline void column_changed(TupleDesc columns, int at) { populate_compact_attribute(columns, at); }
// Under a NOT NULL that is NOT VALID, older rows may be null.
inline bool is_never_null(TupleDesc columns, int at) {
  return TupleDescCompactAttr(columns, at)->attnullability == ATTNULLABLE_VALID;
}
inline void copy_enforcement(const ConstrCheck& check, CookedConstraint* copy) {
  copy->is_enforced = check.ccenforced;
}
inline void copy_frozen_pages(const FormData_pg_class& from, FormData_pg_class& to) {
  to.relallfrozen = from.relallfrozen;
}
// As in RETURNING old.price.
inline bool names_old_or_new(const Var* column) {
  return column->varreturningtype != VAR_RETURNING_DEFAULT;
}
// Puts the grouped expressions themselves in place of the references to them.
inline Node* flatten_groups(Query* query, Node* expression) {
  return query->hasGroupRTE ? flatten_group_exprs(nullptr, query, expression) : expression;
}
// For an expression on the one table.
inline Node* without_virtual_columns(Node* expression, Relation table) {
  return expand_generated_columns_in_expr(expression, table, 1);
}
inline void forget_groups(RangeTblEntry* entry) { entry->groupexprs = NIL; }
inline bool is_exclusion(const Constraint* constraint) {
  return constraint->contype == CONSTR_EXCLUSION || constraint->without_overlaps;
}
inline bool publishes_stored_columns(const Publication* publication) {
  return publication->pubgencols_type == PUBLISH_GENCOLS_STORED;
}
// The columns that adopting an index as a primary key makes NOT NULL.
inline bool only_sets_not_null(const AlterTableCmd* action) {
  return action->subtype == AT_AddConstraint && IsA(action->def, Constraint) &&
         castNode(Constraint, action->def)->contype == CONSTR_NOTNULL;
}

#else

inline void acquire_slot(const char* name) { ReplicationSlotAcquire(name, /*nowait=*/true); }
inline void report_vacuum(Oid table, PgStat_Counter rows) {
  pgstat_report_vacuum(table, false, rows, 0);
}
inline void run_forward(QueryDesc* query, bool once) {
  ExecutorRun(query, ForwardScanDirection, 0, once);
}
inline void column_changed(TupleDesc columns, int at) {}
inline bool is_never_null(TupleDesc columns, int at) {
  return TupleDescAttr(columns, at)->attnotnull;
}
inline void copy_enforcement(const ConstrCheck& check, CookedConstraint* copy) {}
inline void copy_frozen_pages(const FormData_pg_class& from, FormData_pg_class& to) {}
inline bool names_old_or_new(const Var* column) { return false; }
inline Node* flatten_groups(Query* query, Node* expression) { return expression; }
inline Node* without_virtual_columns(Node* expression, Relation table) { return expression; }
inline void forget_groups(RangeTblEntry* entry) {}
inline bool is_exclusion(const Constraint* constraint) {
  return constraint->contype == CONSTR_EXCLUSION;
}
inline bool publishes_stored_columns(const Publication* publication) { return false; }
inline bool only_sets_not_null(const AlterTableCmd* action) {
  return action->subtype == AT_SetNotNull;
}

#endif

}  // namespace cleave::extension

#pragma GCC diagnostic pop
// NOLINTEND(misc-unused-parameters)
