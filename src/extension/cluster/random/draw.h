#pragma once

// Each statement draws one shard of each randomly distributed table that it inserts into.

#include "extension/pg/guard.h"

namespace cleave::extension {

// Call while the library is preloaded, after the other hooks that run COPY.
void install_random_draws();

// While this lives, an INSERT takes the given shard, if its table still has that one.
class RepeatDraw {
 public:
  explicit RepeatDraw(Oid shard);
  RepeatDraw(const RepeatDraw&) = delete;
  RepeatDraw& operator=(const RepeatDraw&) = delete;
  ~RepeatDraw();

 private:
  Oid outer_;
};

}  // namespace cleave::extension
