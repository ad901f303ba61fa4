#pragma once

#include <optional>
#include <string>

#include "core/base/clock.h"
#include "core/base/lsn.h"

namespace cleave::load {

// Where merged batches go. A loader works on one batch while the caller merges the next.
class Loader {
 public:
  virtual ~Loader() = default;

  // Starts on a batch in NetChangeWriter's encoding; the previous one must have settled.
  // With a position, this batch and those before it are committed together with that position.
  // Without one the batch ends inside a source transaction, and stays uncommitted.
  virtual void load(const std::string& batch, std::optional<Lsn> position) = 0;

  // Whether the last batch is finished, waiting until the deadline. Throws if it failed.
  virtual bool settle(Deadline deadline) = 0;
};

}  // namespace cleave::load
