#include "core/pq/replication.h"

#include <libpq-fe.h>

#include <utility>
#include <vector>

#include "core/base/bytes.h"

namespace cleave::pq {
namespace {

std::uint64_t microseconds_since_2000() {
  using namespace std::chrono;
  const auto epoch = sys_days{year{2000} / January / 1};
  return duration_cast<microseconds>(system_clock::now() - epoch).count();
}

// Replication commands have no E'' form, and take a backslash as it is.
Sql option_value(std::string_view value) {
  std::string literal = "'";
  for (const char character : value) literal.append(character == '\'' ? 2 : 1, character);
  return Sql::verbatim(literal + '\'');
}

bool has_failover_slots(Connection& connection) {
  constexpr int kSince = 170000;
  return PQserverVersion(connection.native()) >= kSince &&
         !connection.value<bool>(sql("SELECT pg_is_in_recovery()"));
}

}  // namespace

Address for_replication(Address address) {
  address["replication"] = "database";
  return address;
}

NewSlot create_slot(Connection& connection, const Identifier& slot, const Identifier& plugin,
                    SlotLife life) {
  const Row created = connection.row(
      life == SlotLife::temporary
          ? sql("CREATE_REPLICATION_SLOT {} TEMPORARY LOGICAL {} (SNAPSHOT 'use')", slot, plugin)
          : sql("CREATE_REPLICATION_SLOT {} LOGICAL {} (SNAPSHOT 'export'{})", slot, plugin,
                has_failover_slots(connection) ? sql(", FAILOVER") : Sql{}));
  return {created.get<Lsn>(1), created.maybe<std::string>(2).value_or("")};
}

void enable_failover(Connection& connection, const std::string& slot) {
  if (has_failover_slots(connection) &&
      connection.value<bool>(sql("SELECT count(*) > 0 FROM pg_replication_slots"
                                 " WHERE slot_name = {} AND NOT failover AND NOT active",
                                 Text{slot}))) {
    connection.execute(sql("ALTER_REPLICATION_SLOT {} (FAILOVER)", Identifier{slot}));
  }
}

ReplicationStream::ReplicationStream(Connection connection, const Identifier& slot, Lsn start,
                                     const std::map<std::string, std::string>& options)
    : connection_(std::move(connection)) {
  std::vector<Sql> pairs;
  pairs.reserve(options.size());
  for (const auto& [name, value] : options) {
    pairs.push_back(sql("{} {}", Identifier{name}, option_value(value)));
  }
  connection_.execute(
      sql("START_REPLICATION SLOT {} LOGICAL {} ({})", slot, Sql::verbatim(start.text()), pairs));
}

std::optional<ReplicationStream::Event> ReplicationStream::read(Deadline deadline) {
  const std::optional<std::string_view> data = connection_.read_copy_data(deadline);
  if (!data) return std::nullopt;
  ByteReader reader(*data);
  const char type = reader.tag();
  const Lsn position{reader.number<std::uint64_t>()};
  if (type == 'w') {
    reader.bytes(2 * sizeof(std::uint64_t));  // the end of the WAL, the time
    return Event{reader.rest(), position};
  }
  if (type != 'k') {
    throw Error(sqlstate::kProtocolViolation, "a replication message is of unknown type {}",
                int{type});
  }
  reader.bytes(sizeof(std::uint64_t));  // the time
  if (reader.tag() != 0) send_status(/*want_reply=*/false);
  return Event{std::nullopt, position};
}

void ReplicationStream::confirm(Lsn position) {
  if (position <= confirmed_) return;
  confirmed_ = position;
  send_status(/*want_reply=*/false);
}

void ReplicationStream::withdraw_confirmation() {
  if (std::exchange(confirmed_, Lsn{}) != Lsn{}) send_status(/*want_reply=*/false);
}

void ReplicationStream::ask_position() { send_status(/*want_reply=*/true); }

void ReplicationStream::send_status(bool want_reply) {
  std::string status = "r";
  for (int field = 0; field < 3; ++field) {  // written, flushed, applied
    append_number(status, confirmed_.value());
  }
  append_number(status, microseconds_since_2000());
  status += static_cast<char>(want_reply);
  connection_.write_copy_data(status);
}

}  // namespace cleave::pq
