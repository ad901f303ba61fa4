#include "extension/query/horizon/parent_check.h"

#include <utility>

#include "extension/catalog/lookup.h"

extern "C" {
#include "executor/executor.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

// The search for child rows must see the newest. Only its text tells it from that for a parent: it
// has the key's value to the left of the operator.
bool seeks_parent_in_shards(const QueryDesc* query) {
  const std::string_view text = query->sourceText;
  if (!text.starts_with("SELECT 1 FROM ") || !text.ends_with(" FOR KEY SHARE OF x") ||
      text.find(" x WHERE $1") != std::string_view::npos) {
    return false;
  }
  const auto* parent = static_cast<const RangeTblEntry*>(linitial(query->plannedstmt->rtable));
  const std::optional<DistributedTable> table = find_distributed_table(parent->relid);
  return table && table->holds_shards;
}

}  // namespace

void look_for_parent_in_own_snapshot(QueryDesc* query, int /*flags*/) {
  // Only a foreign key's query has this one, which is the transaction's.
  if (query->crosscheck_snapshot == nullptr) return;
  pg_entry([&] {
    if (!seeks_parent_in_shards(query)) return;
    pg_call([&] {
      PopActiveSnapshot();
      PushCopiedSnapshot(query->crosscheck_snapshot);
      UpdateActiveSnapshotCommandId();
      UnregisterSnapshot(std::exchange(query->snapshot, RegisterSnapshot(GetActiveSnapshot())));
      UnregisterSnapshot(std::exchange(query->crosscheck_snapshot, nullptr));
    });
  });
}

}  // namespace cleave::extension
