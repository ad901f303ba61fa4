#include "tools/stream/slots.h"

#include <algorithm>

namespace cleave::stream {
namespace {

constexpr std::size_t kLongestSlotName = 63;

bool allowed_in_slot_name(char character) {
  return (character >= 'a' && character <= 'z') || (character >= '0' && character <= '9') ||
         character == '_';
}

// A name that has to change gets a hash of what it was, so that two do not become one.
std::string as_slot_name(std::string name) {
  if (is_slot_name(name)) return name;
  std::uint32_t hash = 2166136261U;  // FNV-1a, which unlike std::hash is the same in every build
  for (char& character : name) {
    hash = (hash ^ static_cast<unsigned char>(character)) * 16777619U;
    if (!allowed_in_slot_name(character)) character = '_';
  }
  const std::string suffix = fmt::format("_{:08x}", hash);
  return name.substr(0, kLongestSlotName - suffix.size()) + suffix;
}

}  // namespace

bool is_slot_name(std::string_view name) {
  return !name.empty() && name.size() <= kLongestSlotName &&
         std::ranges::all_of(name, allowed_in_slot_name);
}

std::string default_slot_name(std::string_view publication, std::string_view prefix) {
  return as_slot_name(fmt::format("{}_{}", prefix, publication));
}

std::string slot_name_for(std::string_view slot, std::string_view purpose) {
  return as_slot_name(fmt::format("{}__{}", slot, purpose));
}

std::optional<Lsn> slot_position(Session& node, const std::string& slot) {
  const Rows found =
      node.query(sql("SELECT (database = current_database() AND plugin = 'pgoutput') IS TRUE,"
                     "       wal_status IS NOT DISTINCT FROM 'lost', confirmed_flush_lsn"
                     " FROM pg_replication_slots WHERE slot_name = {}",
                     Text{slot}));
  if (found.empty()) return std::nullopt;
  if (!found.front().get<bool>(0)) {
    throw Error(sqlstate::kWrongState, "slot \"{}\" is not a pgoutput slot of this database", slot)
        .with_hint("Choose another name with --slot.");
  }
  if (found.front().get<bool>(1)) {
    throw Error(kChangesLost, "changes are lost: slot \"{}\" was invalidated", slot)
        .with_detail(
            "It fell further behind than max_slot_wal_keep_size, or was unused for "
            "idle_replication_slot_timeout.")
        .with_hint("{}", start_over_hint(slot));
  }
  const std::optional<Lsn> position = found.front().maybe<Lsn>(2);
  if (!position) throw Error(sqlstate::kInUse, "slot \"{}\" is still being created", slot);
  return position;
}

Lsn require_slot(Session& node, const std::string& slot, std::optional<Lsn> confirmed) {
  const std::optional<Lsn> position = slot_position(node, slot);
  if (!position) {
    throw Error(kChangesLost, "changes may be lost: slot \"{}\" is gone", slot)
        .with_detail("It was {}dropped, or left behind by a failover, an upgrade or a restore.",
                     confirmed ? fmt::format("read up to {}, and then ", confirmed->text()) : "");
  }
  if (!confirmed) return *position;
  if (*position > *confirmed) {
    if (node.value<bool>(
            sql("SELECT count(*) > 0 FROM pg_replication_slots WHERE slot_name = {} AND active",
                Text{slot}))) {
      throw Error(sqlstate::kInUse, "slot \"{}\" is active for another client", slot);
    }
    throw Error(kChangesLost, "changes are lost: slot \"{}\" has moved on", slot)
        .with_detail(
            "It was read up to {}, and now resumes at {}. Another client has used it, it was made "
            "again, or the destination was restored from a backup.",
            confirmed->text(), position->text());
  }
  const Lsn end = node.value<Lsn>(
      sql("SELECT CASE WHEN pg_is_in_recovery() THEN {} ELSE pg_current_wal_insert_lsn() END",
          *confirmed));
  if (end >= *confirmed) return *position;
  throw Error(kChangesLost, "the source has lost changes that slot \"{}\" delivered", slot)
      .with_detail(
          "The slot was read up to {}, and after a restore or failover the WAL ends at {}.",
          confirmed->text(), end.text());
}

bool slot_exists(Session& node, const std::string& slot) {
  return node.value<bool>(
      sql("SELECT count(*) > 0 FROM pg_replication_slots WHERE slot_name = {}", Text{slot}));
}

void drop_slot_if_exists(Session& node, const std::string& slot) {
  node.execute(sql(
      "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = {}",
      Text{slot}));
}

std::string start_over_hint(const std::string& slot) {
  return fmt::format(
      "To begin anew, run SELECT pg_drop_replication_slot('{}') on the source, and pass "
      "--start-over --snapshot.",
      slot);
}

}  // namespace cleave::stream
