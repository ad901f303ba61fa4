#pragma once

// Extends the current transaction, with its savepoints, to workers.
//
// One that wrote on a single node commits there. Otherwise each worker that wrote prepares, and the
// coordinator's own commit decides.

#include "extension/cluster/node/link.h"

namespace cleave::extension {

// Taking row locks counts as reading: they are held until the writers have committed.
enum class Access : std::uint8_t { read, write };

// Call while the library is preloaded.
void extend_transactions_to_nodes();

// The link, inside the current transaction and subtransaction.
Link& join(NodeId node, Access access);
// For work of an outer subtransaction, which must come before all work of inner ones.
Link& join(NodeId node, Access access, int nest_level);

// The link outside any transaction, for a request that commits by itself. Null when the current
// transaction has used a worker or written here, or is not READ COMMITTED.
Link* link_for_lone_request(NodeId node);

// Of the current transaction.
bool has_written_on_workers();

// A serializable transaction may use only one node, and this tells that it uses the coordinator.
void note_local_access();

// Differs from one transaction to the next.
std::uint64_t transaction_serial();

}  // namespace cleave::extension
