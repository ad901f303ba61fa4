#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/lsn.h"
#include "core/pq/connection.h"

namespace cleave::pq {

// The same server and database, reached through a WAL sender.
Address for_replication(Address address);

struct NewSlot {
  // The slot delivers the transactions that commit after this position.
  Lsn start;
  // Sees exactly the others. It can be imported until the connection's next command.
  std::string snapshot;
};

// A slot that lasts and exports its snapshot, or one that ends with the connection and gives its
// snapshot to the transaction that is open there.
enum class SlotLife { lasting, temporary };

// Waits for the transactions that are writing now to end. A lasting slot is a failover slot where
// the server has those.
NewSlot create_slot(Connection& connection, const Identifier& slot, const Identifier& plugin,
                    SlotLife life = SlotLife::lasting);
// Has standbys keep a copy of the slot, if the server can and nobody is reading it.
void enable_failover(Connection& connection, const std::string& slot);

// Committed transactions, in commit order.
class ChangeSource {
 public:
  struct Event {
    // A message of the output plugin, valid until the next read. Absent for a keepalive.
    std::optional<std::string_view> message;
    // For a keepalive: every transaction that ended at or before this position has been sent.
    Lsn position;
  };

  virtual ~ChangeSource() = default;

  // Empty when nothing came by the deadline.
  virtual std::optional<Event> read(Deadline deadline) = 0;
  // Lets the server forget everything up to the position.
  virtual void confirm(Lsn position) = 0;
  // Asks for a keepalive.
  virtual void ask_position() = 0;
};

// A logical replication slot, being read.
class ReplicationStream final : public ChangeSource {
 public:
  ReplicationStream(Connection connection, const Identifier& slot, Lsn start,
                    const std::map<std::string, std::string>& options);

  std::optional<Event> read(Deadline deadline) override;
  void confirm(Lsn position) override;
  void ask_position() override;
  // Reports no position until the next confirm(). The slot stays where it is.
  void withdraw_confirmation();

 private:
  void send_status(bool want_reply);

  Connection connection_;
  Lsn confirmed_;
};

}  // namespace cleave::pq
