#pragma once

#include <string>
#include <vector>

#include "core/base/session.h"
#include "core/change/details.h"

namespace cleave::stream {

struct CatalogColumn {
  std::string name;
  change::TypeId type;
  std::int32_t modifier;
  // As SQL writes it, with the modifier.
  std::string type_name;
  bool generated;
};

// A table as the catalog has it now, which may be later than a change that is being read.
struct CatalogTable {
  std::vector<CatalogColumn> columns;
  // In the order of their indexes, without INCLUDE columns. Empty where there is none.
  std::vector<std::string> primary_key;
  std::vector<std::string> identity_index;
  // Whether two rows may share the primary key until their transaction ends.
  bool deferrable = false;

  const CatalogColumn* find(std::string_view column) const;
};

// Takes no lock on the table. Without columns if there is no such table.
CatalogTable read_table(Session& session, const QualifiedName& table);

}  // namespace cleave::stream
