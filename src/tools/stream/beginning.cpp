#include "tools/stream/beginning.h"

#include "core/pq/replication.h"
#include "tools/program/report.h"
#include "tools/stream/slots.h"
#include "tools/stream/snapshot.h"

namespace cleave::stream {
namespace {

constexpr SqlState kDuplicateObject{"42710"};

// The only trace that a beginning has delivered rows or made slots. As a physical slot that was
// never used, it keeps no WAL.
std::string marker_of(const Source& source) { return slot_name_for(source.slot, "unfinished"); }

std::string temporary_slot_of(const Source& source) { return slot_name_for(source.slot, "new"); }

// Waits for the transactions that are writing on the node to end.
void take_snapshot(Reader& reader, const Source& source) {
  reader.connection.execute(sql("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ"));
  try {
    reader.slot_start = pq::create_slot(reader.connection, {temporary_slot_of(source)},
                                        {"pgoutput"}, pq::SlotLife::temporary)
                            .start;
  } catch (const Error& error) {
    if (error.state() != kDuplicateObject) throw;
    throw Error(sqlstate::kInUse, "another run is making slot \"{}\"", source.slot);
  }
  reader.taken_at = std::chrono::floor<change::Time::duration>(std::chrono::system_clock::now());
}

// Otherwise the lack of room would show only after the whole snapshot.
void check_room(Session& session, NodeId node, const Source& source) {
  const int needed = node == kCoordinator ? 3 : 2;
  const int free = session.value<int>(
      sql("SELECT current_setting('max_replication_slots')::int - count(*)"
          " FROM pg_replication_slots WHERE slot_name NOT IN ({}, {}, {})",
          Text{source.slot}, Text{marker_of(source)}, Text{temporary_slot_of(source)}));
  if (free >= needed) return;
  throw Error(sqlstate::kLimitExceeded, "node {} has too few free replication slots", node.value())
      .with_detail("A stream takes {} there while it begins, and one after that.", needed)
      .with_hint("Drop unused slots, or raise max_replication_slots and restart the server.");
}

}  // namespace

bool can_resume(const Source& source, const feed::Bookmark& bookmark, bool snapshot,
                bool start_over, Session& coordinator) {
  std::string_view without = "only --start-over to go on without the changes";
  try {
    const Lsn position =
        require_slot(coordinator, source.slot,
                     bookmark.same_source ? std::optional{bookmark.position} : std::nullopt);
    if (!snapshot || bookmark.deleted_topics.empty()) return true;
    without = "leave out --snapshot to go on without the earlier rows";
    throw Error(kChangesLost, R"(the topic "{}" was deleted since the snapshot)",
                *bookmark.deleted_topics.begin())
        .with_detail("It would lack the rows from before {}, where the slot is.", position.text());
  } catch (Error& error) {
    if (error.state() != kChangesLost) throw;
    if (bookmark.emptied && snapshot && !slot_exists(coordinator, source.slot)) return false;
    if (!start_over) {
      throw std::move(error).with_hint(
          "Pass --start-over --snapshot to send a truncate of each table and its rows anew, or "
          "{}.{}",
          without,
          bookmark.same_source
              ? ""
              : " If this is another source, choose another --slot and destination.");
    }
    program::report_warning(fmt::format("{}; starting over", error.message()));
    if (has_cleave(coordinator) && slot_exists(coordinator, source.slot)) {
      coordinator.execute(sql("SELECT cleave.drop_slot({})", Text{source.slot}));
    }
    drop_slot_if_exists(coordinator, source.slot);
    return false;
  }
}

void begin_stream(const Source& source, bool snapshot, bool supersede, Session& coordinator,
                  feed::Sink& sink, pq::Waiter& waiter) {
  const std::string marker = marker_of(source);
  if (slot_position(coordinator, source.slot)) return drop_slot_if_exists(coordinator, marker);

  const bool interrupted = slot_exists(coordinator, marker);
  const std::string layout = snapshot ? layout_of(coordinator, source) : "";
  bool slots_remain = false;
  Readers readers;
  for (const auto& [node, address] : nodes_of(coordinator, source)) {
    pq::Connection connection = open_session(pq::for_replication(address), waiter);
    check_is_node(connection, node);
    check_room(connection, node, source);
    slots_remain |= slot_position(connection, source.slot).has_value();
    readers.emplace(node, Reader{std::move(connection), {}, {}});
  }
  if (slots_remain && !interrupted && !snapshot && !supersede) {
    throw Error(sqlstate::kWrongState, "changes may be lost: the coordinator lacks slot \"{}\"",
                source.slot)
        .with_detail("Workers have it, so the stream has run before.")
        .with_hint(
            "Pass --snapshot to begin anew, or run SELECT cleave.drop_slot('{}') to go on "
            "from now.",
            source.slot);
  }

  if (interrupted && !snapshot) {
    program::report_warning(
        "the first run was interrupted; any snapshot it began stays incomplete");
  }
  program::report_progress(
      fmt::format("making slot \"{}\", once the open writes end", source.slot));
  for (auto& entry : readers) take_snapshot(entry.second, source);
  // From here on the coordinator's temporary slot keeps other runs out.
  if (slot_exists(coordinator, source.slot)) return;

  std::optional<Snapshot> rows;
  if (snapshot) rows.emplace(source, coordinator, readers, layout, waiter);
  coordinator.execute(
      sql("SELECT pg_create_physical_replication_slot({}) WHERE NOT EXISTS"
          " (SELECT FROM pg_replication_slots WHERE slot_name = {})",
          Text{marker}, Text{marker}));
  // Rows that an earlier run delivered may have been deleted since, and no slot will say so.
  if (rows)
    rows->deliver(sink, (supersede || interrupted || slots_remain) && source.format.truncates);

  // The coordinator comes last. NOLINTNEXTLINE(modernize-loop-convert): clang 14 has no views.
  for (auto reader = readers.rbegin(); reader != readers.rend(); ++reader) {
    pq::Connection& node = reader->second.connection;
    drop_slot_if_exists(node, source.slot);
    node.execute(sql("SELECT pg_copy_logical_replication_slot({}, {}, false)",
                     Text{temporary_slot_of(source)}, Text{source.slot}));
    pq::enable_failover(node, source.slot);
    // A cutover that follows the locks at once must not find a slot that nobody will read.
    drop_slot_if_exists(node, temporary_slot_of(source));
  }
  drop_slot_if_exists(coordinator, marker);
}

}  // namespace cleave::stream
