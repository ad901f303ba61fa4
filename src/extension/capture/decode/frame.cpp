#include "extension/capture/decode/frame.h"

#include <utility>

#include "extension/capture/decode/dropped_catalog.h"
#include "extension/catalog/lookup.h"
#include "extension/catalog/scan.h"

extern "C" {
#include "access/transam.h"
}

namespace cleave::extension {
namespace {

// Whatever changes no row there is a job's work, or a copy of the coordinator's DDL.
bool on_worker() {
  return extension_installed() && !catalog_dropped_since() && this_node() != kCoordinator;
}

}  // namespace

// Most of these never reach close(). To forget one costs an empty transaction at worst.
void Frame::remember(TransactionId writer) {
  constexpr std::size_t kMost = 16384;
  if (own_.size() >= kMost) {
    std::erase_if(own_, [&](TransactionId old) { return writer - old > kMost / 2; });
  }
  own_.insert(last_own_ = writer);
}

void Frame::begin(LogicalDecodingContext* context, const OutputPluginCallbacks& base) {
  ReorderBufferTXN* transaction = std::exchange(waiting_, nullptr);
  const XLogRecPtr position = std::exchange(context->write_location, transaction->first_lsn);
  base.begin_cb(context, transaction);
  context->write_location = position;
}

void Frame::close(LogicalDecodingContext* context, const OutputPluginCallbacks& base,
                  ReorderBufferTXN* transaction, XLogRecPtr position) {
  if (waiting_ != nullptr && (own_.contains(transaction->xid) || pg_entry(on_worker))) {
    waiting_ = nullptr;
    return OutputPluginUpdateProgress(context, /*skipped_xact=*/true);
  }
  open(context, base);
  base.commit_cb(context, transaction, position);
}

}  // namespace cleave::extension
