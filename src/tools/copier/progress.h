#pragma once

#include "tools/copier/task.h"

namespace cleave::copier {

// Shows all processes' progress on standard error: a bar on a terminal, otherwise plain lines.
class Progress {
 public:
  explicit Progress(const Task& task);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Does nothing until the next report is due.
  void show(Session& target);
  void show_end(Session& target);

 private:
  struct Count {
    std::int64_t rows;
    std::int64_t total_rows;
    double share;
  };

  Count count(Session& target) const;
  void erase_bar() const;

  const Task& task_;
  bool terminal_;
  Ticker ticker_;
  Deadline began_ = Clock::now();
  // What earlier runs did counts for no rate.
  std::optional<Count> first_;
};

}  // namespace cleave::copier
