#pragma once

#include "extension/pg/guard.h"

extern "C" {
#include "access/xact.h"
#include "utils/resowner.h"
}

namespace cleave::extension {

// Keeps what the body has done, or undoes it and throws. A server error comes out as an Error,
// except for a cancel, which is meant for the whole statement.
inline void in_subtransaction(const std::function<void()>& body) {
  MemoryContext context = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  const auto put_back = [&] {
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = owner;
  };
  const auto roll_back = [&] {
    pg_call(RollbackAndReleaseCurrentSubTransaction);
    put_back();
  };
  pg_call(BeginInternalSubTransaction, nullptr);
  try {
    body();
    pg_call(ReleaseCurrentSubTransaction);
  } catch (const ServerError& error) {
    roll_back();
    if (error.state() == sqlstate::kCancelled) throw;
    rethrow_as_recovered();
  } catch (...) {
    roll_back();
    throw;
  }
  put_back();
}

}  // namespace cleave::extension
