#include "extension/cluster/transaction/ticket.h"

#include <array>
#include <atomic>
#include <csignal>

#include "extension/pg/client.h"
#include "extension/pg/function.h"
#include "extension/pg/interrupts.h"
#include "extension/pg/shared.h"

extern "C" {
#include "access/xact.h"
#include "storage/ipc.h"
#include "utils/timestamp.h"
#include "utils/xid8.h"
}

namespace cleave::extension {
namespace {

// The link says what it commits and then looks whether its ticket is revoked. Whoever revokes it
// does the same the other way round, so at least one of them sees the other.
struct alignas(PG_CACHE_LINE_SIZE) Post {
  // Changes under the lock.
  std::int64_t ticket;
  // Zero once the session has ended. The post that was left first is reused first.
  std::atomic<int> pid;
  std::atomic<TimestampTz> left_at;
  std::atomic<bool> revoked;
  // The ids of the last commit that the link has begun.
  std::atomic<std::uint64_t> own_transaction;
  std::atomic<std::uint64_t> coordinators_transaction;
  // Only the size is kept of an answer that is too long.
  std::atomic<std::size_t> answer_size;
  std::array<char, 976> answer;
};

// Half of them are for sessions that have ended, which is when the question comes.
const Shared<Post> posts{"cleave tickets", [] { return std::size_t{2} * MaxBackends; }};

Post* own_post = nullptr;
std::uint64_t served_transaction = 0;

Post& post_with(std::int64_t ticket) {
  const std::span<Post> all = posts.all();
  const auto post = std::ranges::find(all, ticket, &Post::ticket);
  if (post != all.end() && ticket != 0) return *post;
  throw Error(sqlstate::kUndefinedObject, "the server does not remember that connection");
}

void leave_post(int /*code*/, Datum /*unused*/) {
  own_post->left_at = GetCurrentTimestamp();
  own_post->pid = 0;
}

}  // namespace

std::int64_t issue_ticket() {
  if (own_post != nullptr) return own_post->ticket;
  std::int64_t ticket = 0;
  if (!pg_strong_random(&ticket, sizeof ticket)) {
    throw Error(sqlstate::kInternal, "no random numbers");
  }
  const Locked locked(posts);
  const std::span<Post> all = posts.all();
  Post& post = *std::ranges::min_element(all, {}, [](const Post& each) {
    return std::pair{each.pid != 0, each.left_at.load()};
  });
  pg_call(on_shmem_exit, leave_post, Datum{0});
  own_post = &post;
  post.ticket = ticket;
  post.pid = MyProcPid;
  post.revoked = false;
  post.coordinators_transaction = 0;
  return ticket;
}

void note_transaction_of_link(std::uint64_t transaction) { served_transaction = transaction; }

void keep_answer_of_link(std::string_view answer) {
  if (own_post == nullptr) return;
  if (answer.size() <= own_post->answer.size()) answer.copy(own_post->answer.data(), answer.size());
  own_post->answer_size = answer.size();
}

void check_ticket() {
  if (own_post == nullptr || GetTopTransactionIdIfAny() == InvalidTransactionId) return;
  own_post->own_transaction = GetTopFullTransactionIdIfAny().value;
  own_post->coordinators_transaction = served_transaction;
  if (!own_post->revoked && pg_call(pq_check_connection)) return;
  end_session(Error(sqlstate::kConnectionFailure, "the coordinator has given up this transaction"));
}

Sql revocation_of(std::int64_t ticket, std::uint64_t transaction) {
  const Text link{std::to_string(ticket)};
  return sql(
      "SELECT coalesce(pg_xact_status(cleave_internal.revoke_ticket({}, {})), 'aborted'),"
      " encode(cleave_internal.last_answer_of_link({}), 'hex')",
      link, Text{std::to_string(transaction)}, link);
}

CLEAVE_FUNCTION(cleave_last_answer_of_link) {
  const Locked locked(posts);
  const Post& post = post_with(call.int8(0));
  const std::size_t size = post.answer_size;
  return size <= post.answer.size() ? text_datum({post.answer.data(), size}) : call.return_null();
}

CLEAVE_FUNCTION(cleave_revoke_ticket) {
  const std::uint64_t transaction = DatumGetFullTransactionId(call.datum(1)).value;
  const Locked locked(posts);
  Post& post = post_with(call.int8(0));
  post.revoked = true;
  if (post.coordinators_transaction == transaction) {
    return FullTransactionIdGetDatum(FullTransactionIdFromU64(post.own_transaction));
  }
  // It may be waiting for a lock, and hold others.
  if (const int pid = post.pid; pid != 0) kill(pid, SIGTERM);
  return call.return_null();
}

}  // namespace cleave::extension
