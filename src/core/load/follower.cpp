#include "core/load/follower.h"

#include <algorithm>

namespace cleave::load {
namespace {

// A sender that is busy skipping WAL reports its position only when asked.
constexpr Milliseconds kSilence{5};
// Below this, a batch's round trips would cost more than its rows.
constexpr std::size_t kLeastFootprint = std::size_t{512} << 10U;

template <class... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <class... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

// The insert of a move needs its delete, and descriptions and remarks can come between the two.
// A commit adds nothing, and lets the batch be committed.
bool may_start_a_batch(const change::Message& message) {
  return std::visit(
      Overloaded{[](const change::Insert& insert) { return !insert.row.has_unchanged(); },
                 [](const change::Description&) { return false; },
                 [](const change::Remark&) { return false; },
                 [](const change::Commit&) { return false; }, [](const auto&) { return true; }},
      message);
}

}  // namespace

Follower::Follower(pq::ChangeSource& source, Loader& loader, Lsn loaded, std::size_t followers)
    : source_(&source),
      loader_(&loader),
      full_at_(std::max(kBatchFootprint / followers, kLeastFootprint)),
      received_(loaded),
      handed_over_(loaded),
      loaded_(loaded) {}

bool Follower::catch_up(Lsn target, Deadline deadline) {
  while (in_source_transaction_ || received_ < target) {
    if (!receive(target, deadline) || Clock::now() >= deadline) return false;
  }
  return hand_over(deadline) && settle(deadline);
}

// Merges at most one message. False when it has to wait for the loader beyond the deadline.
bool Follower::receive(Lsn target, Deadline deadline) {
  if (!held_) {
    const auto event = source_->read(std::min(deadline, after(kSilence)));
    if (!event) {
      source_->ask_position();
      return true;
    }
    if (!event->message) {
      // A sender that has just started reports where it began to read, which may be far back.
      if (!in_source_transaction_) received_ = std::max(received_, event->position);
      return true;
    }
    held_ = change::parse_message(*event->message);
  }
  if (const auto* next = std::get_if<change::Begin>(&*held_);
      next != nullptr && next->commit >= target) {
    received_ = std::max(received_, target);
    return true;
  }
  if (!absorb(*held_, deadline)) return false;
  held_.reset();
  return true;
}

bool Follower::absorb(const change::Message& message, Deadline deadline) {
  // A transaction that overflowed is committed at its end, or the next would be cut short too.
  const bool ends_overflow = loader_uncommitted_ && !in_source_transaction_;
  const bool full = batch_.footprint() >= full_at_ && may_start_a_batch(message);
  if ((full || ends_overflow) && !hand_over(deadline)) return false;

  std::visit(Overloaded{[&](const change::Begin&) { in_source_transaction_ = true; },
                        [&](const change::Commit& commit) {
                          in_source_transaction_ = false;
                          received_ = std::max(received_, commit.end);
                        },
                        [](const change::Remark&) {}, [&](const auto& row) { batch_.add(row); }},
             message);
  return true;
}

bool Follower::hand_over(Deadline deadline) {
  if (!settle(deadline)) return false;
  if (in_source_transaction_) {
    loader_->load(batch_.take(), std::nullopt);
  } else {
    if (!batch_.empty() || loader_uncommitted_) loader_->load(batch_.take(), received_);
    handed_over_ = received_;
  }
  loader_uncommitted_ = in_source_transaction_;
  return true;
}

bool Follower::settle(Deadline deadline) {
  if (!loader_->settle(deadline)) return false;
  loaded_ = handed_over_;
  source_->confirm(loaded_);
  return true;
}

}  // namespace cleave::load
