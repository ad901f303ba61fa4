#include "extension/cluster/transaction/confirmations.h"

#include <array>
#include <atomic>

#include "extension/cluster/node/nodes.h"
#include "extension/pg/function.h"
#include "extension/pg/shared.h"
#include "extension/pg/spi.h"
#include "extension/pg/transaction.h"

extern "C" {
#include "access/xact.h"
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

const Shared<Confirmations> confirmations{"cleave confirmations"};

struct EndsJob {
  std::uint64_t transaction;
};

}  // namespace

void end_job_with_commit(JobId job) {
  if (worker_nodes().empty()) return;
  catalog_session().execute(
      sql("INSERT INTO cleave_internal.job_swap VALUES ({}, pg_current_xact_id())", job));
  Transaction::part<EndsJob>().transaction = pg_call(GetTopFullTransactionId).value;
}

void note_confirmation() {
  if (const auto* ends = Transaction::find<EndsJob>()) {
    confirmations->transactions.at(confirmations->count++ % Confirmations::kKept) =
        ends->transaction;
  }
}

CLEAVE_FUNCTION(cleave_is_confirmed) {
  const std::uint64_t transaction = DatumGetFullTransactionId(call.datum(0)).value;
  return BoolGetDatum(std::ranges::any_of(confirmations->transactions,
                                          [&](const auto& each) { return each == transaction; }));
}

}  // namespace cleave::extension
