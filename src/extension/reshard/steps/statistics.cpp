#include "extension/reshard/steps/statistics.h"

#include "extension/pg/names.h"
#include "extension/pg/system_row.h"

extern "C" {
#include "access/reloptions.h"
#include "catalog/indexing.h"
#include "catalog/pg_am.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_statistic_ext.h"
#include "catalog/pg_statistic_ext_data.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace cleave::extension {
namespace {

AttrNumber same_column(Oid from, AttrNumber column, Oid to) {
  return pg_call([&] { return get_attnum(to, get_attname(from, column, false)); });
}

// The server keeps a version of its own among a column's options.
List* users_options(const SystemRow& column) {
  List* options = NIL;
  for (DefElem* option : nodes_of<DefElem>(
           pg_call(untransformRelOptions, column.get(Anum_pg_attribute_attoptions).value_or(0)))) {
    if (!std::string_view{option->defname}.starts_with("pg_"))
      options = pg_call(lappend, options, option);
  }
  return options;
}

std::vector<SystemRow> statistics_of(Oid relation) {
  return SystemRow::matching(StatisticRelationId, StatisticRelidAttnumInhIndexId,
                             {{Anum_pg_statistic_starelid, relation}});
}

// Rows of the wanted kind are from before the table last changed its kind, and go first.
template <class Form>
void refile(Oid catalog, const std::vector<SystemRow>& rows, bool Form::*inherited, bool wanted) {
  const OpenRelation table(catalog, RowExclusiveLock);
  for (const SystemRow& row : rows) {
    if (row.as<Form>().*inherited != wanted) continue;
    pg_call(CatalogTupleDelete, table.get(), &row.tuple()->t_self);
  }
  for (const SystemRow& row : rows) {
    if (std::exchange(row.as<Form>().*inherited, wanted) != wanted) row.update();
  }
}

}  // namespace

void copy_column_settings(Oid from, Oid to) {
  const AttrNumber count = describe(from).relnatts;
  for (AttrNumber column = 1; column <= count; ++column) {
    const SystemRow model = column_row(from, column);
    const auto& form = model.as<FormData_pg_attribute>();
    List* options = users_options(model);
    const std::optional<Datum> target = model.get(Anum_pg_attribute_attstattarget);
    if (form.attisdropped || ((!target || DatumGetInt16(*target) < 0) && options == NIL)) continue;
    SystemRow row = column_row(to, same_column(from, column, to));
    row.set(Anum_pg_attribute_attstattarget, target);
    const Datum merged =
        pg_call(transformRelOptions, row.get(Anum_pg_attribute_attoptions).value_or(0), options,
                nullptr, nullptr, false, false);
    if (merged != 0) row.set(Anum_pg_attribute_attoptions, merged);
    row.update();
  }
  next_command();
}

void copy_statistics(Oid from, Oid to) {
  for (const SystemRow& row : statistics_of(from)) {
    auto& form = row.as<FormData_pg_statistic>();
    form.staattnum = same_column(from, form.staattnum, to);
    form.starelid = to;
    if (form.stainherit || form.staattnum == InvalidAttrNumber ||
        pg_call(SearchSysCacheExists, STATRELATTINH, ObjectIdGetDatum(to),
                Int16GetDatum(form.staattnum), BoolGetDatum(false), 0)) {
      continue;
    }
    row.insert();
  }
  next_command();
}

void record_size(Oid table) {
  constexpr BlockNumber kSampledBlocks = 100;
  const auto relation = OpenRelation::briefly(table, AccessShareLock);
  if (relation->rd_rel->relam != HEAP_TABLE_AM_OID || relation->rd_rel->reltuples > 0) return;
  const BlockNumber blocks = pg_call(RelationGetNumberOfBlocksInFork, relation.get(), MAIN_FORKNUM);
  const BlockNumber sampled = std::min(blocks, kSampledBlocks);
  if (sampled == 0) return;
  double rows = 0;
  pg_call([&] {
    for (std::uint64_t at = 0; at < sampled; ++at) {
      const Buffer block = ReadBuffer(relation.get(), at * blocks / sampled);
      LockBuffer(block, BUFFER_LOCK_SHARE);
      rows += PageGetMaxOffsetNumber(BufferGetPage(block));
      UnlockReleaseBuffer(block);
    }
  });
  edit_class(table, [&](SystemRow&, FormData_pg_class& form) {
    form.relpages = static_cast<std::int32_t>(blocks);
    form.reltuples = static_cast<float>(rows * blocks / sampled);
  });
  next_command();
}

void file_statistics_as(bool partitioned, Oid table) {
  refile(StatisticRelationId, statistics_of(table), &FormData_pg_statistic::stainherit,
         partitioned);
  for (const SystemRow& object :
       SystemRow::matching(StatisticExtRelationId, StatisticExtRelidIndexId,
                           {{Anum_pg_statistic_ext_stxrelid, table}})) {
    refile(StatisticExtDataRelationId,
           SystemRow::matching(
               StatisticExtDataRelationId, StatisticExtDataStxoidInhIndexId,
               {{Anum_pg_statistic_ext_data_stxoid, object.as<FormData_pg_statistic_ext>().oid}}),
           &FormData_pg_statistic_ext_data::stxdinherit, partitioned);
  }
  next_command();
}

}  // namespace cleave::extension
