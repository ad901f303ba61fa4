#pragma once

#include <condition_variable>
#include <list>
#include <set>

#include "tools/sync/pipeline.h"

namespace cleave::sync {

// The batches between two barriers. They load once those of the stage before are gone.
struct Stage {
  std::weak_ptr<const Stage> before;
};

struct LoadTask {
  std::shared_ptr<Pipeline> pipeline;
  std::unique_ptr<Batch> batch;
  std::shared_ptr<const Stage> stage;
};

// A topic's closed batches, until they are queued.
class Outbox {
 public:
  void add(std::shared_ptr<Pipeline> pipeline, std::unique_ptr<Batch> batch) {
    tasks_.push_back({std::move(pipeline), std::move(batch), stage_});
  }
  // What is added from now on waits for all that was added before, which must be something.
  void add_barrier() { stage_ = std::make_shared<Stage>(Stage{stage_}); }
  bool empty() const { return tasks_.empty(); }
  std::list<LoadTask> take() { return std::exchange(tasks_, {}); }

 private:
  std::list<LoadTask> tasks_;
  std::shared_ptr<const Stage> stage_ = std::make_shared<Stage>();
};

// Batches on their way from the readers to the target's connections.
class LoadQueue {
 public:
  struct Backlog {
    std::size_t batches = 0;
    std::size_t bytes = 0;
  };

  // At the end of its life, it sends the idle loaders home.
  class Closer {
   public:
    explicit Closer(LoadQueue& queue) : queue_(queue) {}
    Closer(const Closer&) = delete;
    Closer& operator=(const Closer&) = delete;
    ~Closer();

   private:
    LoadQueue& queue_;
  };

  void push(Outbox& outbox);
  // Both count the batches that are being loaded too.
  std::size_t size() const;
  Backlog backlog(const Pipeline& pipeline) const;
  // Returns when a batch is done, or after a moment.
  void await_progress();

  // Loads batches on one connection until the queue is closed or the waiter throws.
  void serve(pq::Waiter& waiter);

 private:
  std::optional<LoadTask> take(bool is_first);

  mutable std::mutex mutex_;
  std::condition_variable pushed_;
  std::condition_variable done_;
  // Of the loaders that have not had a batch yet, only one looks for work. The others wait here.
  std::mutex next_to_begin_;
  bool begun_ = false;
  bool closed_ = false;
  bool progressed_ = false;
  std::list<LoadTask> waiting_;
  std::set<const Pipeline*> loading_;
  std::map<const Pipeline*, Backlog> backlogs_;
};

}  // namespace cleave::sync
