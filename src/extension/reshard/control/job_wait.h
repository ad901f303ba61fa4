#pragma once

#include <functional>

#include "core/job/record.h"

namespace cleave::extension {

// A user's session waiting on a job, and telling of its progress in notices.
class JobWait {
 public:
  explicit JobWait(JobId job) : job_(job) {}

  // Also returns when the job has ended or is stranded.
  job::Status until(const std::function<bool(const job::Status&)>& satisfied);
  // Whether one thing has been in the job's way for a while.
  bool held_up() const;

 private:
  bool stranded() const;
  const job::Status& read();

  JobId job_;
  std::optional<job::Status> last_;
  Deadline next_notice_;
  Deadline blocked_since_;
};

}  // namespace cleave::extension
