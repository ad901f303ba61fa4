#include "extension/catalog/server_notes.h"

#include <array>

#include "extension/pg/function.h"
#include "extension/pg/system_row.h"

extern "C" {
#include "access/genam.h"
#include "access/heapam.h"
#include "access/heaptoast.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "catalog/pg_shseclabel.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

// The provider is this and the key. The label holds the fields, as a text[] constant.
constexpr std::string_view kProvider = "cleave ";

std::string encode(const std::vector<std::string>& fields) {
  std::string text = "{";
  for (const std::string& field : fields) {
    text += text.size() > 1 ? ",\"" : "\"";
    for (const char letter : field) {
      if (letter == '"' || letter == '\\') text += '\\';
      text += letter;
    }
    text += '"';
  }
  return text + "}";
}

std::vector<std::string> decode(std::string_view text) {
  std::vector<std::string> fields;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      quoted = !quoted;
      if (quoted) fields.emplace_back();
    } else if (quoted) {
      fields.back() += text.at(text[at] == '\\' ? ++at : at);
    }
  }
  return fields;
}

// Without the index, which a process that has no database cannot open.
std::map<std::string, SystemRow> rows_by_key() {
  pg_call(InvalidateCatalogSnapshot);
  std::map<std::string, SystemRow> rows;
  for (const SystemRow& row : SystemRow::matching(SharedSecLabelRelationId, InvalidOid,
                                                  {{Anum_pg_shseclabel_classoid, InvalidOid}})) {
    const std::string_view provider = Call::bytes_of(row.get(Anum_pg_shseclabel_provider).value());
    if (provider.starts_with(kProvider)) rows.emplace(provider.substr(kProvider.size()), row);
  }
  return rows;
}

void insert(const ServerNote& note, int options) {
  const OpenRelation table(SharedSecLabelRelationId, RowExclusiveLock);
  std::array<Datum, Natts_pg_shseclabel> values{
      ObjectIdGetDatum(InvalidOid), ObjectIdGetDatum(InvalidOid),
      text_datum(std::string{kProvider} + note.key), text_datum(encode(note.fields))};
  std::array<bool, Natts_pg_shseclabel> nulls{};
  HeapTuple row = pg_call(heap_form_tuple, table->rd_att, values.data(), nulls.data());
  // Nor can that process open the TOAST table.
  if (row->t_len > TOAST_TUPLE_THRESHOLD) {
    throw Error(sqlstate::kLimitExceeded, "the address of a node is too long");
  }
  pg_call([&] {
    heap_insert(table.get(), row, GetCurrentCommandId(true), options, nullptr);
    Relation index = index_open(SharedSecLabelObjectIndexId, RowExclusiveLock);
    index_insert(index, values.data(), nulls.data(), &row->t_self, table.get(), UNIQUE_CHECK_YES,
                 /*indexUnchanged=*/false, BuildIndexInfo(index));
    index_close(index, NoLock);
  });
  next_command();
}

}  // namespace

std::vector<ServerNote> read_notes(std::string_view prefix) {
  std::vector<ServerNote> notes;
  for (const auto& [key, row] : rows_by_key()) {
    if (!key.starts_with(prefix)) continue;
    notes.push_back({key, decode(Call::bytes_of(row.get(Anum_pg_shseclabel_label).value()))});
  }
  return notes;
}

void add_note(const ServerNote& note) { insert(note, 0); }

// A frozen row does not depend on the transaction that wrote it.
void add_note_at_once(const ServerNote& note) {
  insert(note, HEAP_INSERT_FROZEN);
  pg_call(XLogFlush, XactLastRecEnd);
}

void delete_note(const std::string& key) {
  const OpenRelation table(SharedSecLabelRelationId, RowExclusiveLock);
  const auto found = rows_by_key().extract(key);
  if (!found) return;
  pg_call(CatalogTupleDelete, table.get(), &found.mapped().tuple()->t_self);
  next_command();
}

}  // namespace cleave::extension
