#pragma once

#include "core/load/loader.h"
#include "core/pq/connection.h"

namespace cleave::load {

// Loads batches into a job's new shards, through cleave_internal.apply().
class ShardLoader final : public Loader {
 public:
  ShardLoader(pq::Connection connection, JobId job, NodeId from);

  void load(const std::string& batch, std::optional<Lsn> position) override;
  bool settle(Deadline deadline) override;

 private:
  pq::Connection connection_;
  JobId job_;
  NodeId from_;
  bool in_transaction_ = false;
  bool commit_due_ = false;
};

}  // namespace cleave::load
