#include "tools/stream/slot_reader.h"

#include <algorithm>

#include "core/change/message.h"
#include "tools/stream/source.h"

namespace cleave::stream {
namespace {

constexpr Milliseconds kBetweenConfirmations{20};
constexpr Milliseconds kBetweenChecks{500};
constexpr std::chrono::seconds kBetweenAdvances{2};
// An advance reads the slot's WAL again, as does the start after it. They get this share of time.
constexpr int kAdvanceShare = 20;
constexpr std::chrono::seconds kRelease{10};
constexpr Milliseconds kPoll{2};

}  // namespace

SlotReader::SlotReader(Options options, pq::Connection sender, Session& catalog, pq::Waiter& waiter)
    : options_(std::move(options)),
      catalog_(catalog),
      waiter_(waiter),
      resumed_at_(checked_position(sender)),
      received_(std::max(options_.start, resumed_at_)),
      confirmed_(resumed_at_),
      told_(resumed_at_) {
  pq::enable_failover(sender, options_.slot);
  start(std::move(sender));
}

Lsn SlotReader::checked_position(Session& session) const {
  try {
    return require_slot(session, options_.slot, options_.confirmed);
  } catch (Error& error) {
    if (error.state() != kChangesLost) throw;
    throw std::move(error).with_hint("{}", options_.remedy);
  }
}

void SlotReader::start(pq::Connection sender) {
  if (options_.settings) sender.execute(*options_.settings);
  on_warning_ = [this](std::string_view message, std::string_view routine) {
    // PostgreSQL 18 goes on without a publication that it cannot find, where others fail.
    if (routine == "LoadPublications") {
      skipped_publication_ = message;
    } else {
      report_server_warning(message);
    }
  };
  divert_warnings(sender, on_warning_);
  socket_ = sender.watch();
  shutdown_.emplace(options_.address, sender);
  // A server that restarts forgets the latest confirmations, so the start is given.
  stream_.emplace(std::move(sender), Identifier{options_.slot}, received_,
                  std::map<std::string, std::string>{
                      {"proto_version", "1"},
                      {"publication_names", to_sql(Identifier{options_.publication}).text()}});
}

void SlotReader::disconnect() {
  shutdown_.reset();
  stream_.reset();
}

std::optional<SlotReader::Event> SlotReader::read(Deadline deadline) {
  if (any_standby_counts_ && !in_transaction_ && told_ < confirmed_ &&
      Clock::now() >= advance_at_) {
    const Deadline began = Clock::now();
    advance_slot(after(kRelease));
    advance_at_ =
        after(std::max<Duration>(kBetweenAdvances, (Clock::now() - began) * kAdvanceShare));
    pq::Connection sender = open_session(pq::for_replication(options_.address), waiter_);
    options_.confirmed = confirmed_;
    checked_position(sender);
    start(std::move(sender));
  }
  std::optional<Event> event;
  try {
    event = stream_->read(deadline);
  } catch (const Error& error) {
    if (error.state() == sqlstate::kUndefinedObject) throw publication_gone(error.message());
    throw;
  }
  if (skipped_publication_) throw publication_gone(*skipped_publication_);
  if (!event) {
    tell_server();
    if (!in_transaction_ && told_ >= received_ && !any_standby_counts_) shutdown_->note_settled();
  } else if (!event->message) {
    if (!in_transaction_) received_ = std::max(received_, event->position);
  } else if (event->message->starts_with('B')) {
    in_transaction_ = true;
  } else if (event->message->starts_with('C')) {
    in_transaction_ = false;
    received_ = std::get<change::Commit>(change::parse_message(*event->message)).end;
  }
  return event;
}

Error SlotReader::publication_gone(std::string_view cause) const {
  return Error(kChangesLost,
               R"(changes are lost: publication "{}" did not exist after position {})",
               options_.publication, received_.text())
      .with_detail("Rows were written while it was dropped or renamed. The server says: {}.", cause)
      .with_hint("{}", options_.remedy);
}

void SlotReader::confirm(Lsn position) {
  confirmed_ = std::max(confirmed_, position);
  tell_server();
}

void SlotReader::ask_position() {
  tell_server();
  stream_->ask_position();
}

// The setting can change at any time. A commit that waits for a standby began to after the change,
// so to look between reading the commit and confirming it is enough.
void SlotReader::tell_server() {
  const bool news = told_ < confirmed_ && !any_standby_counts_;
  if (Clock::now() < checked_at_ + (news ? kBetweenConfirmations : kBetweenChecks)) return;
  any_standby_counts_ =
      catalog_.value<bool>(sql("SELECT current_setting('synchronous_standby_names') LIKE '%*%'"));
  checked_at_ = Clock::now();
  if (any_standby_counts_) return stream_->withdraw_confirmation();
  stream_->confirm(confirmed_);
  told_ = confirmed_;
}

// The one way to confirm that does not also release commits, and it needs the slot to be free.
void SlotReader::advance_slot(Deadline limit) {
  disconnect();
  while (!slot_is(sql("NOT active")) && Clock::now() < limit) waiter_.sleep_until(after(kPoll));
  catalog_.execute(
      sql("SELECT pg_replication_slot_advance(slot_name, {}) FROM pg_replication_slots"
          " WHERE slot_name = {} AND confirmed_flush_lsn < {}",
          confirmed_, Text{options_.slot}, confirmed_));
  told_ = confirmed_;
}

bool SlotReader::slot_is(const Sql& condition) {
  return catalog_.value<bool>(
      sql("SELECT count(*) = 0 FROM pg_replication_slots WHERE slot_name = {} AND NOT ({})",
          Text{options_.slot}, condition));
}

void SlotReader::close(Deadline limit) {
  constexpr int kMessagesPerLook = 1000;
  checked_at_ = {};
  tell_server();
  while (!any_standby_counts_ && !slot_is(sql("confirmed_flush_lsn >= {}", confirmed_)) &&
         Clock::now() < limit) {
    // A sender that cannot send may not read the confirmation either.
    for (int count = 0; count < kMessagesPerLook && stream_->read({});) ++count;
    waiter_.sleep_until(after(kPoll));
  }
  advance_slot(limit);
}

}  // namespace cleave::stream
