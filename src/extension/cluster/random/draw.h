#pragma once

// Each statement draws one shard of each randomly distributed table that it inserts into.

#include "extension/pg/guard.h"
#include "extension/pg/steps.h"

namespace cleave::extension {

void prepare_draws(QueryDesc* query, int flags);
void with_draws(const QueryDesc* query, Proceed proceed);
void draw_for_copy(Statement& statement);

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
