#pragma once

// Reads cleave's catalog tables as the server reads its own: with no SQL and no privilege check,
// seeing all that is committed or, in a decoder, all that was when the change was made.

#include <cstdint>

#include "extension/pg/guard.h"

namespace cleave::extension {

enum class CatalogTable : std::uint8_t {
  distributed_table,
  shard,
  horizon,
  job_table,
  job_source,
  job_target,
  node,
  membership,
  reference_table,
  commit_record,
  hold,
  published_as,
};

// Whether CREATE EXTENSION cleave has run in this database. Needs a transaction.
bool extension_installed();

// Whether the extension is installed in another version than the library's. This is cached too.
bool versions_differ();
void require_same_versions();

// Whether the relation is one of cleave's own catalog tables.
bool is_catalog_relation(Oid relation);

// Grows whenever the catalog, or the extension's presence, may have changed. A cache keeps the
// number from before it was filled, and is stale once the number differs.
std::uint64_t catalog_version();

// The columns of a catalog row, counted from zero; empty for NULL.
using CatalogRow = std::vector<std::optional<Datum>>;

struct OidColumnIs {
  int column;
  Oid value;
};

// Visits the matching rows, through an index if one starts with the column. Visits none where the
// extension is not installed. By-reference values are valid during the visit only.
void scan_catalog(CatalogTable table, std::optional<OidColumnIs> filter,
                  const std::function<void(const CatalogRow&)>& visit);

struct TableVisit {
  CatalogTable table;
  std::function<void(const CatalogRow&)> visit;
};

// Visits all rows of each table in turn, under one snapshot. Separate scans can show one
// transaction's rows in the later table only.
void scan_catalog_together(const std::vector<TableVisit>& visits);

// Visits all rows as they are at this moment, in a decoder too, with those of open transactions.
void scan_catalog_uncommitted(CatalogTable table,
                              const std::function<void(const CatalogRow&)>& visit);

// Adds a row to a table that has no index, and that no backend caches.
void append_to_catalog(CatalogTable table, std::vector<Datum> row);

// Deletes the matching rows. Safe where SQL is not, such as in the middle of a DROP.
void delete_from_catalog(CatalogTable table, OidColumnIs filter);

}  // namespace cleave::extension
