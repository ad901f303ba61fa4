#pragma once

#include <deque>
#include <optional>

#include "core/base/clock.h"
#include "core/base/lsn.h"

namespace cleave::driver {

// How long ago the changes that a job is applying were made on one node. Bytes would not tell
// whether it gains ground, because what it applies adds to the WAL that it has to read.
class Lag {
 public:
  void note_end_of_wal(Lsn end, Deadline now = Clock::now());
  // The lag, if it has grown over the last few seconds.
  std::optional<Duration> if_growing(Lsn loaded, Deadline now = Clock::now());

 private:
  struct Sample {
    Deadline at;
    Lsn end;
  };
  struct Reading {
    Deadline at;
    Duration lag;
  };

  // Those that the job has not passed.
  std::deque<Sample> ahead_;
  bool passed_any_ = false;
  std::optional<Reading> last_;
  bool growing_ = false;
};

}  // namespace cleave::driver
