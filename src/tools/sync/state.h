#pragma once

// How the pipelines are doing, for people and for monitoring.

#include <functional>
#include <mutex>

#include "tools/sync/config/config.h"

namespace cleave::sync {

struct PipelineState {
  // The source's time of the last change that was loaded, and how much later that was done.
  std::chrono::sys_time<Milliseconds> latest{};
  Milliseconds delay{};
  std::int64_t messages = 0;
  std::int64_t batches = 0;
  std::int64_t dead_letters = 0;
  std::int64_t retries = 0;
  // Why it has stopped.
  std::optional<std::string> error;
  // Why it cannot reach a server for now.
  std::optional<std::string> outage;

  const std::optional<std::string>& trouble() const { return error ? error : outage; }
};

// For any thread.
class StateBoard {
 public:
  explicit StateBoard(const Config& config);

  void update(const std::string& source, const std::string& pipeline,
              const std::function<void(PipelineState&)>& change);
  // Of its brokers. It shows in each of its pipelines.
  void set_outage(const std::string& source, std::optional<std::string> cause);
  // When its partitions have gone to another process.
  void remove(const std::string& source, const std::string& pipeline);

  // bireme's object for one source, or an array of them all. Empty for an unknown source.
  std::optional<std::string> json(const std::optional<std::string>& source, bool pretty) const;
  // In Prometheus's text format.
  std::string metrics() const;
  // A line for each pipeline.
  std::vector<std::string> report() const;
  int stopped() const;

 private:
  struct Source {
    Format format;
    std::map<std::string, PipelineState> pipelines{};
    std::optional<std::string> outage{};

    std::map<std::string, PipelineState> shown(const std::string& name) const;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Source> sources_;
};

}  // namespace cleave::sync
