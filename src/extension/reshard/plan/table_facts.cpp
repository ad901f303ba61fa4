#include "extension/reshard/plan/table_facts.h"

#include "extension/catalog/relations.h"
#include "extension/pg/function.h"
#include "extension/pg/names.h"
#include "extension/pg/spi.h"
#include "extension/pg/system_row.h"
#include "extension/reshard/rows/row_index.h"

extern "C" {
#include "catalog/partition.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
}

namespace cleave::extension {
namespace {

std::vector<std::string> options_of(Oid relation) {
  std::vector<std::string> options;
  if (relation == InvalidOid) return options;
  if (const std::optional<Datum> array = class_row(relation).get(Anum_pg_class_reloptions)) {
    for (const Datum option : Call::elements_of(*array))
      options.emplace_back(Call::bytes_of(option));
  }
  return options;
}

std::optional<std::string> clustering_index(const PlannedTable& table) {
  const Oid index = clustered_index_of(table.model());
  if (index == InvalidOid) return std::nullopt;
  return relation_name(table.is_plain() ? index : pg_call(get_partition_parent, index, false));
}

}  // namespace

void read_table_facts(PlannedTable& table) {
  const auto relation = OpenRelation::briefly(table.table, AccessShareLock);
  table.definition = definition_of(table.table);
  if (!table.moves_rows()) return;
  table.key_columns = choose_key(table.table);
  table.storage = {options_of(table.model()), options_of(describe(table.model()).reltoastrelid),
                   clustering_index(table)};
}

std::string definition_of(Oid table) {
  return catalog_session().value<std::string>(
      sql("SELECT cleave_internal.definition_of({})", table));
}

std::optional<Datum> options_datum(const std::vector<std::string>& options) {
  if (options.empty()) return std::nullopt;
  std::vector<Datum> texts;
  texts.reserve(options.size());
  for (const std::string& option : options) texts.push_back(text_datum(option));
  return PointerGetDatum(
      pg_call(construct_array, texts.data(), std::ssize(texts), TEXTOID, -1, false, TYPALIGN_INT));
}

}  // namespace cleave::extension
