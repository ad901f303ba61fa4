#pragma once

#include "extension/pg/guard.h"

extern "C" {
#include "replication/reorderbuffer.h"
}

namespace cleave::extension {

// Defines cleave.cdc_drop_origins. It is read by name, since it also holds without preloading.
void define_origin_setting();

// Decides about changes that were replicated into this database. It reads the catalog, so it
// serves the callbacks that run in a transaction, which the server's origin filter does not.
class OriginPolicy {
 public:
  // Logs the first change that it drops.
  bool drops(RepOriginId origin, const ReorderBufferTXN* transaction) {
    return origin != 0 && drops_replicated(transaction);
  }

 private:
  bool drops_replicated(const ReorderBufferTXN* transaction);

  TransactionId decided_for_ = InvalidTransactionId;
  bool drops_ = false;
  bool logged_ = false;
};

}  // namespace cleave::extension
