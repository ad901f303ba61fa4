#include "extension/reshard/steps/free_space.h"

#include <filesystem>

#include "extension/pg/names.h"

extern "C" {
#include "common/relpath.h"
}

namespace cleave::extension {

// A backend runs in the data directory.
std::uint64_t free_space_for(const Plan& plan) {
  std::set<Oid> tablespaces{MyDatabaseTableSpace};
  for (const PlannedTable& table : plan) {
    if (!table.moves_rows() || !relation_exists(table.model())) continue;
    if (const Oid own = describe(table.model()).reltablespace) tablespaces.insert(own);
  }
  std::vector<std::string> folders{"pg_wal"};
  for (const Oid tablespace : tablespaces)
    folders.emplace_back(pg_call(GetDatabasePath, MyDatabaseId, tablespace));
  std::uintmax_t least = INT64_MAX;
  for (const std::string& folder : folders) {
    // What cannot be measured counts as the largest number.
    std::error_code ignored;
    least = std::min(least, std::filesystem::space(folder, ignored).available);
  }
  return least;
}

}  // namespace cleave::extension
