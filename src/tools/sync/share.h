#pragma once

#include <set>

#include "tools/program/retry.h"
#include "tools/sync/pipeline.h"

namespace cleave::sync {

// Divides a source's topics among the processes that load it into one target, by advisory locks
// there. A consumer group would also divide them between targets. The locks only spread the work:
// it is the claims that keep two readers from committing.
class Share {
 public:
  Share(const Context& context, const SourceConfig& source, pq::Waiter& waiter);

  // This process's part of the topics. While the target is away it is the last that was known.
  const std::set<std::string>& among(const std::set<std::string>& topics);

 private:
  void join();
  void balance(const std::set<std::string>& topics);
  bool call(const Sql& function, const std::string& topic);

  const Context& context_;
  const SourceConfig& source_;
  pq::Waiter& waiter_;
  program::Retry retry_;
  // The first half of each lock's key.
  Sql scope_;
  std::optional<pq::Connection> session_;
  std::set<std::string> held_;
};

}  // namespace cleave::sync
