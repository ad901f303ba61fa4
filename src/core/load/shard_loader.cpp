#include "core/load/shard_loader.h"

#include <utility>

namespace cleave::load {

ShardLoader::ShardLoader(pq::Connection connection, JobId job, NodeId from)
    : connection_(std::move(connection)), job_(job), from_(from) {
  // The slot forgets what is reported as loaded, so that must be on disk.
  connection_.execute(sql("SET synchronous_commit = local"));
}

void ShardLoader::load(const std::string& batch, std::optional<Lsn> position) {
  if (!position && !in_transaction_) {
    connection_.execute(sql("BEGIN"));
    in_transaction_ = true;
  }
  commit_due_ = position && in_transaction_;
  connection_.send(sql("SELECT cleave_internal.apply({}, {}, $1, {})", job_, from_, position),
                   batch);
}

bool ShardLoader::settle(Deadline deadline) {
  while (connection_.busy()) {
    if (!connection_.answered(deadline)) return false;
    connection_.finish();
    if (std::exchange(commit_due_, false)) {
      connection_.send(sql("COMMIT"));
      in_transaction_ = false;
    }
  }
  return true;
}

}  // namespace cleave::load
