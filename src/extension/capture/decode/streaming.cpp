#include "extension/capture/decode/streaming.h"

#include "extension/catalog/scan.h"
#include "extension/pg/scope.h"

extern "C" {
#include "access/xact.h"
#include "utils/inval.h"
}

namespace cleave::extension {

void forbid_streaming_in_a_cluster(LogicalDecodingContext* context) {
  if (!context->streaming) return;
  const AllocateIn as_before(CurrentMemoryContext);
  const bool needs_transaction = !IsTransactionState();
  if (needs_transaction) pg_call(StartTransactionCommand);
  if (extension_installed()) {
    scan_catalog(CatalogTable::membership, std::nullopt,
                 [&](const CatalogRow& /*row*/) { context->streaming = false; });
  }
  if (needs_transaction) pg_call(CommitTransactionCommand);
  // Decoding reads the catalog as of the past.
  pg_call(InvalidateSystemCaches);
}

}  // namespace cleave::extension
