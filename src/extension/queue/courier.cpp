#include "extension/queue/courier.h"

#include "extension/queue/deliver.h"
#include "extension/queue/store.h"

namespace cleave::extension {
namespace {

constexpr std::size_t kSmallRound = std::size_t{1} << 20U;

void deliver_in_runs(std::span<const QueuedBatch> batches) {
  while (!batches.empty()) {
    std::size_t alike = 1;
    while (alike < batches.size() && batches[alike].header == batches.front().header) ++alike;
    deliver(batches.first(alike));
    batches = batches.subspan(alike);
  }
}

void set_aside(Lane lane, BatchId batch, const Error& error) {
  set_batch_error(lane, batch, describe_failure(error));
  // The session may be that of a role which may not see the message.
  report(LOG,
         fmt::format("cleave has set batch {} of the insert queue aside: {}", batch.value(),
                     error.message()),
         {}, "See cleave.broken_batches.");
}

}  // namespace

Text describe_failure(const Error& error) {
  return {error.detail().empty() ? error.message()
                                 : fmt::format("{}: {}", error.message(), error.detail())};
}

Courier::Outcome Courier::deliver_round(const Enclosure& enclose) {
  std::vector<QueuedBatch> batches;
  try {
    enclose([&] {
      batches = take_batches(lane_, most_);
      deliver_in_runs(batches);
    });
  } catch (const Error& error) {
    if (!blames_the_batch(error)) throw;
    // It may be the stored batch itself that cannot be read.
    const std::size_t tried = batches.empty() ? most_ : batches.size();
    most_ = std::max(1, static_cast<int>(tried / 2));
    if (tried > 1) return Outcome::more_left;
    enclose([&] {
      if (const auto batch = batches.empty() ? oldest_batch(lane_) : batches.front().id)
        set_aside(lane_, *batch, error);
    });
    return Outcome::more_left;
  }
  if (batches.empty()) return Outcome::nothing;
  std::size_t bytes = 0;
  for (const QueuedBatch& batch : batches) bytes += batch.body.size();
  const bool caught_up = std::ssize(batches) < most_ && bytes < kSmallRound;
  most_ = std::min(kMostBatches, 2 * most_);
  return caught_up ? Outcome::caught_up : Outcome::more_left;
}

}  // namespace cleave::extension
