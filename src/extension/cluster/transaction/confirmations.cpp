#include "extension/cluster/transaction/confirmations.h"

#include <array>
#include <atomic>

#include "extension/cluster/node/nodes.h"
#include "extension/pg/function.h"
#include "extension/pg/spi.h"

extern "C" {
#include "access/xact.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/xid8.h"
}

namespace cleave::extension {
namespace {

// A transaction that is pushed out early is unconfirmed until the resolver has asked its workers.
struct Confirmations {
  static constexpr std::size_t kKept = 256;
  std::atomic<std::uint64_t> count;
  std::array<std::atomic<std::uint64_t>, kKept> transactions;
};

Confirmations* confirmations = nullptr;
shmem_request_hook_type next_confirmations_request = nullptr;
shmem_startup_hook_type next_confirmations_startup = nullptr;
std::optional<std::uint64_t> transaction_with_job;

void request_confirmations() {
  if (next_confirmations_request != nullptr) next_confirmations_request();
  RequestAddinShmemSpace(sizeof(Confirmations));
}

void lay_out_confirmations() {
  if (next_confirmations_startup != nullptr) next_confirmations_startup();
  bool exists = false;
  confirmations = static_cast<Confirmations*>(
      ShmemInitStruct("cleave confirmations", sizeof(Confirmations), &exists));
  if (!exists) std::construct_at(confirmations);
}

}  // namespace

void reserve_confirmations() {
  next_confirmations_request = std::exchange(shmem_request_hook, request_confirmations);
  next_confirmations_startup = std::exchange(shmem_startup_hook, lay_out_confirmations);
}

void end_job_with_commit(JobId job) {
  if (worker_nodes().empty()) return;
  catalog_session().execute(
      sql("INSERT INTO cleave_internal.job_swap VALUES ({}, pg_current_xact_id())", job));
  transaction_with_job = pg_call(GetTopFullTransactionId).value;
}

void note_confirmation(bool confirmed) {
  const std::optional<std::uint64_t> transaction =
      std::exchange(transaction_with_job, std::nullopt);
  if (!transaction || !confirmed) return;
  confirmations->transactions.at(confirmations->count++ % Confirmations::kKept) = *transaction;
}

CLEAVE_FUNCTION(cleave_is_confirmed) {
  const std::uint64_t transaction = DatumGetFullTransactionId(call.datum(0)).value;
  return BoolGetDatum(confirmations != nullptr &&
                      std::ranges::any_of(confirmations->transactions,
                                          [&](const auto& each) { return each == transaction; }));
}

}  // namespace cleave::extension
