#include "extension/queue/sender.h"

#include "extension/catalog/scan.h"
#include "extension/cluster/node/nodes.h"
#include "extension/cluster/request/command.h"
#include "extension/pg/process/background.h"
#include "extension/pg/scope.h"
#include "extension/queue/courier.h"
#include "extension/queue/locks.h"
#include "extension/queue/store.h"

extern "C" {
#include "pgstat.h"
#include "replication/origin.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
}

namespace cleave::extension {
namespace {

// After a short round, so that the next has more to combine.
constexpr Milliseconds kGathering{50};
constexpr Milliseconds kLookAgain{100};
constexpr Milliseconds kLongTurn{500};
constexpr std::chrono::seconds kRetryLane{1};
constexpr std::chrono::seconds kLongLocked{2};
constexpr std::chrono::seconds kLinger{2};
// DROP DATABASE waits five seconds for other processes to leave.
constexpr std::chrono::seconds kLongestInVain{3};
constexpr std::int64_t kLongestBackOffSeconds = 5;
constexpr int kMostSendersPerNode = 16;

// Which of a node's senders a process is. Each but the first relieves the one before it.
struct Post {
  NodeId node;
  int rank = 0;

  static constexpr JobId::Value kFirst = kMaintenance.value() - 1;

  static Post of(JobKey key) {
    const JobId::Value number = kFirst - key.job.value();
    return {NodeId{static_cast<NodeId::Value>(number / kMostSendersPerNode)},
            static_cast<int>(number % kMostSendersPerNode)};
  }
  JobKey key() const {
    return key_of(JobId{kFirst - JobId::Value{node.value()} * kMostSendersPerNode - rank});
  }
};

JobKey sender_of(NodeId node) { return Post{node}.key(); }

class Relief {
 public:
  explicit Relief(Post post) {
    if (post.rank + 1 == kMostSendersPerNode) return;
    keep_in_reserve(key_.emplace(Post{post.node, post.rank + 1}.key()), kLongTurn);
  }
  Relief(const Relief&) = delete;
  Relief& operator=(const Relief&) = delete;
  ~Relief() {
    if (key_) release_from_reserve(*key_);
  }

 private:
  std::optional<JobKey> key_;
};

class Sender {
 public:
  explicit Sender(Post post) : post_(post) {}

  // Empty when it is no longer needed, and otherwise how soon another process should go on.
  std::optional<Duration> run() {
    Deadline in_vain_at = after(kLongestInVain);
    for (Deadline idle_at = after(kLinger); is_needed(idle_at);) {
      const Pass pass = serve_lanes();
      pg_call(pgstat_report_stat, false);
      // The process ends meanwhile, so that nodes which are down do not use up the processes.
      if (pass.lanes > 0 && pass.disconnected == pass.lanes && is_node_down())
        return std::chrono::seconds{std::min(pass.failures, kLongestBackOffSeconds)};
      if (pass.lanes > 0) idle_at = after(kLinger);
      if (pass.lanes == 0 || pass.best != Courier::Outcome::nothing)
        in_vain_at = after(kLongestInVain);
      if (Clock::now() >= in_vain_at) return Duration{};
      if (pass.best == Courier::Outcome::nothing) {
        latch_waiter().wait({}, pass.lanes > 0 || post_.rank > 0 ? after(kLookAgain) : idle_at);
      }
      // Not on the latch, which every commit sets.
      if (pass.best == Courier::Outcome::caught_up ||
          (pass.best == Courier::Outcome::nothing && pass.lanes > 0)) {
        pg_usleep(std::chrono::microseconds{kGathering}.count());
      }
      check_for_interrupts();
      if (pass.lanes > 0 && any_job_is_starved()) return kLinger;
    }
    return std::nullopt;
  }

 private:
  struct Served {
    Courier courier;
    Deadline not_before{};
    std::optional<Deadline> locked_since{};
    bool may_have_failed = true;
  };

  struct Pass {
    int lanes = 0;
    int disconnected = 0;
    std::int64_t failures = 0;
    Courier::Outcome best = Courier::Outcome::nothing;
  };

  bool is_needed(Deadline idle_at) const {
    return post_.rank == 0 ? Clock::now() < idle_at : !forget_unless_in_reserve(post_.key());
  }

  Pass serve_lanes() {
    std::vector<Lane> lanes;
    in_transaction([&] {
      if (extension_installed()) lanes = lanes_with(Batches::waiting);
    });
    std::erase_if(lanes, [&](Lane lane) { return lane.node != post_.node; });
    Pass pass{.lanes = static_cast<int>(lanes.size())};
    for (const Lane lane : lanes) {
      Served& served = served_.try_emplace(lane.table, Served{Courier(lane)}).first->second;
      if (Clock::now() < served.not_before) continue;
      const Relief relief(post_);
      try {
        pass.best = std::max(pass.best, take_turn(lane, served));
      } catch (const Error& error) {
        served.not_before = after(kRetryLane);
        served.may_have_failed = true;
        pass.failures = std::max(pass.failures, note_failure(lane, error));
        if (error.state().in_class_of(sqlstate::kConnectionFailure)) ++pass.disconnected;
      }
    }
    return pass;
  }

  static Courier::Outcome take_turn(Lane lane, Served& served) {
    return served.courier.deliver_round([&](const std::function<void()>& work) {
      bool has_worked = false;
      in_transaction([&] {
        if (!extension_installed() || awaits_end_of_restore(lane) || !lock_table(lane, served) ||
            !try_to_lock_lane(lane))
          return;
        work();
        if (served.may_have_failed) forget_fault(lane);
        has_worked = true;
      });
      if (has_worked) served.may_have_failed = false;
    });
  }

  // Now and then it queues for a moment, which gets it past lockers that overlap, or else tells
  // cleave.flush() what is in the way.
  static bool lock_table(Lane lane, Served& served) {
    if (!pg_call(ConditionalLockRelationOid, lane.table, RowExclusiveLock)) {
      if (!served.locked_since) served.locked_since = Clock::now();
      if (Clock::now() - *served.locked_since < kLongLocked) return false;
      served.locked_since.reset();
      const ActAs with_own_settings = ActAs::superuser();
      set_locally("lock_timeout", std::to_string(kGathering.count()));
      pg_call(LockRelationOid, lane.table, RowExclusiveLock);
    }
    served.locked_since.reset();
    return true;
  }

  // Returns how often the lane has failed in a row.
  static std::int64_t note_failure(Lane lane, const Error& error) {
    std::int64_t failures = 0;
    in_transaction([&] {
      // DDL that has the lane now may have cleared its fault, and would keep this waiting.
      if (!extension_installed() || !try_to_lock_lane(lane)) return;
      // A detail can quote a row.
      failures = record_fault(lane, error.state(),
                              error.state() == sqlstate::kCannotConnect ? describe_failure(error)
                                                                        : Text{error.message()});
    });
    if (failures == 1) {
      report(LOG,
             fmt::format("cleave cannot deliver the insert queue of node {}, and will try again",
                         lane.node.value()),
             describe_failure(error).value);
    }
    return failures;
  }

  // Otherwise the rows have passed to another node, which new ones for this node do not need.
  bool is_node_down() const {
    try {
      in_transaction([&] {
        for (const ClusterNode& node : worker_nodes()) {
          if (node.id == post_.node) NodeSession(node.id, Access::read).execute(sql("SELECT"));
        }
      });
      return false;
    } catch (const Error&) {
      return true;
    }
  }

  Post post_;
  std::map<Oid, Served> served_;
};

void send_queue() {
  const auto key = process_argument<JobKey>();
  connect_process(key.database);
  if (!claim_job(key)) return;
  const Post post = Post::of(key);
  // One before this process may have been ended in the middle of a turn.
  for (int rank = post.rank + 1; rank < kMostSendersPerNode; ++rank)
    release_from_reserve(Post{post.node, rank}.key());
  // These rows are the application's, and change capture must see them.
  replorigin_session_origin = InvalidRepOriginId;
  in_transaction([] {
    for (const auto& [name, value] : {std::pair{"lock_timeout", "2s"},
                                      {"synchronous_commit", "on"},
                                      {"enable_seqscan", "off"}}) {
      pg_call(SetConfigOption, name, value, PGC_SUSET, PGC_S_SESSION);
    }
  });
  if (const std::optional<Duration> rest = Sender(post).run()) return postpone_job(key, *rest);
  if (post.rank > 0) return;
  // In this order, so that a commit just now finds either this look or no sender.
  forget_job(key);
  in_transaction([&] {
    if (extension_installed() && std::ranges::count(nodes_with_batches(), post.node) != 0)
      wake_sender(post.node);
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
      start_process(describe_process("cleave_send_queue", "cleave sender", key));
  if (handle != nullptr) return pfree(handle);
  note_starved(key);
  report(WARNING, "cleave's insert queue waits for a background process", {},
         "Raise max_worker_processes.");
}

}  // namespace cleave::extension

extern "C" PGDLLEXPORT void cleave_send_queue(Datum /*unused*/) {
  cleave::extension::pg_entry(cleave::extension::send_queue);
}
