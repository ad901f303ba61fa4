#pragma once

// What a coordinator asks of a worker through cleave_internal.serve(): a header, then the fields
// of the operation. Both ends are the same release, which add_node() checks.

#include "core/base/bytes.h"
#include "core/base/clock.h"
#include "extension/pg/guard.h"

extern "C" {
#include "storage/itemptr.h"
}

namespace cleave::extension {

// Row locks take no part in a commit: they are held until the writers have committed.
enum class Access : std::uint8_t { read, lock, write };

}  // namespace cleave::extension

namespace cleave::extension::remote {

inline constexpr std::uint8_t kVersion = 2;

enum class Operation : std::uint8_t {
  command,
  open,
  fetch,
  insert,
  insert_unless_conflict,
  update,
  erase,
  lock,
  read,
  probe,
  recheck,
  roles,
  horizon,
};

// Names a snapshot or a cursor that the worker keeps.
enum class Handle : std::uint64_t { none, last_probe = UINT64_MAX };

// Which version of a row `read` asks for.
enum class Version : std::uint8_t { any, visible, live, live_in_chain, latest_visible };

// A snapshot of the coordinator's. Ids have their epoch.
struct Moment {
  std::uint64_t xmin = 0;
  std::uint64_t xmax = 0;
  // Sorted. With the snapshot's own transaction.
  std::vector<TransactionId> running{};
  bool of_standby = false;
  // It is no older than this, if that is known. By the holder's clock: it travels as an age.
  std::optional<Deadline> taken_after{};

  // Whether the transaction had ended, in whichever way.
  bool sees(std::uint64_t transaction) const {
    return transaction < xmin ||
           (transaction < xmax &&
            !std::ranges::binary_search(running, static_cast<TransactionId>(transaction)));
  }
  bool sees_the_same_as(const Moment& other) const;
};

// The coordinator, as it sends a request. A standby leaves all at zero.
struct Sender {
  // Differs from one start to the next.
  std::uint64_t incarnation = 0;
  // Zero until it writes or locks.
  std::uint64_t transaction = 0;
  std::uint64_t next_transaction = 0;
  // Each of its snapshots sees all transactions below this.
  std::uint64_t horizon = 0;

  bool is_standby() const { return incarnation == 0; }
};

// What a request with a moment sees of other transactions.
enum class Seeing : std::uint8_t {
  moment,
  // Also the commits that this session's earlier writes and locks may have met.
  moment_and_met,
  latest,
};

struct Header {
  Operation operation = Operation::command;
  // Whether what it writes is cleave's own.
  bool internal = false;
  // Whether the session works for many roles. See pg/inlining.h.
  bool shared = false;
  // Empty for a superuser.
  std::string role;
  // The caller's, for the functions of indexes, checks and generated columns.
  std::string search_path;
  // See limits.h.
  std::string limits;
  std::uint8_t synchronous_commit = 0;
  // The coordinator's command ids: that of its writes, and that below which it sees its own.
  CommandId writes_as = 0;
  CommandId sees_below = 0;
  // Its current one. A snapshot that sees this command is taken after the request.
  CommandId sent_in = 0;
  // Requests with the same handle read under one snapshot.
  Handle snapshot = Handle::none;
  Access access = Access::read;
  Sender sender{};
  Seeing seeing = Seeing::moment;
  // Without one, the request reads under the worker's own transaction's snapshot, or the latest.
  std::optional<Moment> moment{};
  std::vector<Handle> released;

  void write(std::string& out) const;
  static Header read(ByteReader& in);
};

template <class Value>
void put(std::string& out,
         Value value) requires std::is_enum_v<Value> || std::is_integral_v<Value> {
  if constexpr (std::is_same_v<Value, bool>) {
    out += static_cast<char>(value);
  } else {
    append_number(out, static_cast<std::make_unsigned_t<Value>>(value));
  }
}
inline void put(std::string& out, std::string_view text) { out.append(text) += '\0'; }
void put(std::string& out, const ItemPointerData& place);

template <class Value>
Value get(ByteReader& in) {
  if constexpr (std::is_same_v<Value, bool>) {
    return in.tag() != 0;
  } else {
    return static_cast<Value>(in.number<std::make_unsigned_t<Value>>());
  }
}
ItemPointerData get_place(ByteReader& in);

}  // namespace cleave::extension::remote
