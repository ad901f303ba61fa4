#include "server/queue/sender.h"

#include "base/transient.h"
#include "server/bridge/spi.h"
#include "server/catalog/scan.h"
#include "server/process/background.h"
#include "server/queue/deliver.h"
#include "server/queue/store.h"

extern "C" {
#include "pgstat.h"
#include "replication/origin.h"
#include "utils/guc.h"
}

namespace cleave::server {
namespace {

constexpr int kMostBatches = 2000;
// After a short round, so that the next has more to combine.
constexpr Milliseconds kGathering{50};
constexpr std::chrono::seconds kLinger{2};
constexpr std::int64_t kLongestBackOffSeconds = 5;

JobKey sender_of(NodeId node) { return key_of(JobId{kMaintenance.value() - 1 - node.value()}); }
NodeId node_of(JobKey key) {
  return NodeId{static_cast<NodeId::Value>(kMaintenance.value() - 1 - key.job.value())};
}

// As opposed to what a node, a lock or a shortage causes.
bool blames_the_batch(const Error& error) {
  constexpr std::array<std::string_view, 6> kPassing{"25", "28", "3D", "53", "55000", "58"};
  return !may_pass(error.state()) && std::ranges::none_of(kPassing, [&](std::string_view start) {
    return error.state().text().starts_with(start);
  });
}

Text text_of(const Error& error) {
  return {error.detail().empty() ? error.message()
                                 : fmt::format("{}: {}", error.message(), error.detail())};
}

class Sender {
 public:
  explicit Sender(NodeId node) : node_(node) {}

  // True when the queue has been empty for a while, and false to make way for another process.
  // Throws what keeps it from delivering.
  bool run() {
    for (Deadline idle_at = after(kLinger); Clock::now() < idle_at;) {
      if (!send_some()) {
        latch_waiter().wait({}, idle_at);
        continue;
      }
      idle_at = after(kLinger);
      pg_call(pgstat_report_stat, false);
      // Not on the latch, which every commit sets.
      if (caught_up_) pg_usleep(std::chrono::microseconds{kGathering}.count());
      check_for_interrupts();
      if (any_job_is_starved()) return false;
    }
    return true;
  }

 private:
  // False when there was nothing. Halves the number of batches until one that is refused stands
  // alone.
  bool send_some() {
    std::vector<QueuedBatch> batches;
    try {
      in_transaction([&] {
        if (!extension_installed()) return;
        batches = take_batches(node_, most_);
        deliver_in_runs(batches);
        if (!batches.empty() && std::exchange(may_have_failed_, false)) {
          catalog_session().execute(
              sql("DELETE FROM cleave_internal.queue_fault WHERE node_id = {}", node_));
        }
      });
    } catch (const Error& error) {
      if (!blames_the_batch(error)) throw;
      // It may be the stored batch itself that cannot be read.
      const std::size_t tried = batches.empty() ? most_ : batches.size();
      most_ = std::max(1, static_cast<int>(tried / 2));
      caught_up_ = false;
      if (tried == 1) set_aside(batches.empty() ? oldest() : batches.front().id, error);
      return true;
    }
    std::size_t bytes = 0;
    for (const QueuedBatch& batch : batches) bytes += batch.body.size();
    constexpr std::size_t kSmallRound = std::size_t{1} << 20U;
    caught_up_ = std::ssize(batches) < most_ && bytes < kSmallRound;
    most_ = std::min(kMostBatches, 2 * most_);
    return !batches.empty();
  }

  static void deliver_in_runs(std::span<const QueuedBatch> batches) {
    while (!batches.empty()) {
      std::size_t alike = 1;
      while (alike < batches.size() && batches[alike].header == batches.front().header) ++alike;
      deliver(batches.first(alike));
      batches = batches.subspan(alike);
    }
  }

  BatchId oldest() const {
    BatchId id;
    in_transaction([&] {
      id = catalog_session().value<BatchId>(sql(
          "SELECT min(batch_id) FROM cleave_internal.batch WHERE node_id = {} AND error IS NULL",
          node_));
    });
    return id;
  }

  void set_aside(BatchId batch, const Error& error) const {
    in_transaction([&] { set_batch_error(node_, batch, text_of(error)); });
    report(WARNING,
           fmt::format("cleave has set batch {} of the insert queue aside: {}", batch.value(),
                       error.message()),
           {}, "See cleave.broken_batches.");
  }

  NodeId node_;
  int most_ = kMostBatches;
  bool caught_up_ = false;
  bool may_have_failed_ = true;
};

// The process ends meanwhile, so that nodes which are down do not use up the background workers.
void back_off(JobKey key, const Error& error) {
  in_transaction([&] {
    const auto failures = catalog_session().value<std::int64_t>(sql(
        R"(INSERT INTO cleave_internal.queue_fault AS f VALUES ({}, 1, {}, {}, clock_timestamp())
           ON CONFLICT (node_id) DO UPDATE SET (error_count, error_code, last_error, failed_at)
               = (f.error_count + 1, excluded.error_code, excluded.last_error, excluded.failed_at)
           RETURNING error_count)",
        node_of(key), Text{std::string{error.state().text()}},
        // Whoever reads any of the node's tables sees this, and a detail can quote a row.
        error.state() == sqlstate::kCannotConnect ? text_of(error) : Text{error.message()}));
    postpone_job(key, std::chrono::seconds{std::min(failures, kLongestBackOffSeconds)});
    if (failures > 1) return;
    report(LOG,
           fmt::format("cleave cannot deliver the insert queue of node {}, and will try again",
                       node_of(key).value()),
           text_of(error).value);
  });
}

void send_queue() {
  const auto key = worker_argument<JobKey>();
  connect_worker(key.database);
  if (!claim_job(key)) return;
  // These rows are the application's, and change capture must see them.
  replorigin_session_origin = InvalidRepOriginId;
  in_transaction([] {
    for (const auto& [name, value] : {std::pair{"lock_timeout", "2s"},
                                      {"synchronous_commit", "on"},
                                      {"enable_seqscan", "off"}}) {
      pg_call(SetConfigOption, name, value, PGC_SUSET, PGC_S_SESSION);
    }
  });
  try {
    if (!Sender(node_of(key)).run()) return postpone_job(key, kLinger);
  } catch (const Error& error) {
    return back_off(key, error);
  }
  // In this order, so that a commit just now finds either this look or no sender.
  forget_job(key);
  in_transaction([&] {
    if (extension_installed() && std::ranges::count(nodes_with_batches(), node_of(key)) != 0)
      wake_sender(node_of(key));
  });
}

}  // namespace

void wake_sender(NodeId node) {
  try {
    ask_of_job(sender_of(node), {});
  } catch (const Error& error) {
    report(WARNING, fmt::format("the insert queue of node {} has no sender", node.value()),
           error.message(), "The next insert or cleave.flush() asks for one again.");
  }
}

void hurry_sender(NodeId node) {
  postpone_job(sender_of(node), {});
  wake_sender(node);
}

void start_sender(JobKey key) {
  BackgroundWorkerHandle* handle =
      start_worker(describe_worker("cleave_send_queue", "cleave sender", key));
  if (handle != nullptr) return pfree(handle);
  note_starved(key);
  report(WARNING, "cleave's insert queue waits for a background worker", {},
         "Raise max_worker_processes.");
}

}  // namespace cleave::server

extern "C" PGDLLEXPORT void cleave_send_queue(Datum /*unused*/) {
  cleave::server::pg_entry(cleave::server::send_queue);
}
