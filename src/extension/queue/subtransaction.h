#pragma once

#include "extension/pg/guard.h"

extern "C" {
#include "access/xact.h"
#include "utils/resowner.h"
}

namespace cleave::extension {

// Keeps what the body has done, or undoes it and throws.
inline void in_subtransaction(const std::function<void()>& body) {
  MemoryContext context = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  const auto put_back = [&] {
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = owner;
  };
  pg_call(BeginInternalSubTransaction, nullptr);
  try {
    body();
    pg_call(ReleaseCurrentSubTransaction);
  } catch (...) {
    pg_call(RollbackAndReleaseCurrentSubTransaction);
    put_back();
    throw;
  }
  put_back();
}

}  // namespace cleave::extension
