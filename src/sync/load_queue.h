#pragma once

#include <condition_variable>
#include <list>
#include <set>

#include "sync/pipeline.h"

namespace cleave::sync {

// Batches on their way from the readers to the target's connections.
class LoadQueue {
 public:
  struct Backlog {
    std::size_t batches = 0;
    std::size_t bytes = 0;
  };

  void push(std::shared_ptr<Pipeline> pipeline, std::unique_ptr<Batch> batch);
  // With the batch that is being loaded.
  bool idle() const;
  Backlog backlog(const Pipeline& pipeline) const;
  // Returns when a batch is done, or after a moment.
  void await_progress();

  // Loads batches on one connection until the waiter throws.
  [[noreturn]] void serve(pq::Waiter& waiter);

 private:
  struct Task {
    std::shared_ptr<Pipeline> pipeline;
    std::unique_ptr<Batch> batch;
  };

  std::optional<Task> take();

  mutable std::mutex mutex_;
  std::condition_variable pushed_;
  std::condition_variable done_;
  bool progressed_ = false;
  std::list<Task> waiting_;
  std::set<const Pipeline*> loading_;
  std::map<const Pipeline*, Backlog> backlogs_;
};

}  // namespace cleave::sync
