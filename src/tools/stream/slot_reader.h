#pragma once

#include <optional>
#include <string>

#include "core/pq/replication.h"
#include "tools/stream/shutdown_watch.h"
#include "tools/stream/slots.h"
#include "tools/stream/warnings.h"

namespace cleave::stream {

// Reads a publication from a pgoutput slot, for every command that follows one. It never passes
// for a synchronous standby, lets the server shut down, makes the slot a failover slot where the
// server has those, and throws kChangesLost rather than skip anything.
//
// After any Error, make a new one.
class SlotReader final : public pq::ChangeSource {
 public:
  struct Options {
    pq::Address address;
    std::string slot;
    std::string publication;
    // Transactions that ended by here are not sent. Zero for wherever the slot is.
    Lsn start{};
    // The furthest position that was ever passed to confirm(), if the caller knows it. A slot
    // beyond it was moved by somebody else, or made again.
    std::optional<Lsn> confirmed{};
    // The hint of kChangesLost.
    std::string remedy{};
    // Statements for each session that sends changes.
    std::optional<Sql> settings{};
  };

  // `sender` is a prepared session at pq::for_replication(address). `catalog` is an ordinary one
  // on the same node, outside any transaction, and must outlive this.
  SlotReader(Options options, pq::Connection sender, Session& catalog, pq::Waiter& waiter);
  SlotReader(const SlotReader&) = delete;
  SlotReader& operator=(const SlotReader&) = delete;

  std::optional<Event> read(Deadline deadline) override;
  // The server may learn of it only in a later call of any of these three.
  void confirm(Lsn position) override;
  void ask_position() override;

  // Where the slot was when this began.
  Lsn resumed_at() const { return resumed_at_; }
  pq::Watch watch() const { return socket_; }
  // Returns once the slot is free and has what was confirmed, or at the limit. Call nothing after.
  void close(Deadline limit);

 private:
  Lsn checked_position(Session& session) const;
  void start(pq::Connection sender);
  void disconnect();
  void tell_server();
  void advance_slot(Deadline limit);
  bool slot_is(const Sql& condition);
  Error publication_gone(std::string_view cause) const;

  Options options_;
  Session& catalog_;
  pq::Waiter& waiter_;
  Lsn resumed_at_;
  // Every transaction that ended by here was handed out.
  Lsn received_;
  Lsn confirmed_;
  // How much of that the server knows.
  Lsn told_;
  bool in_transaction_ = false;
  // Whether the server takes any client that reports a flushed position for a synchronous standby.
  bool any_standby_counts_ = false;
  Deadline checked_at_{};
  Deadline advance_at_{};
  std::optional<std::string> skipped_publication_;
  WarningHandler on_warning_;
  pq::Watch socket_{};
  std::optional<pq::ReplicationStream> stream_;
  std::optional<ShutdownWatch> shutdown_;
};

}  // namespace cleave::stream
