#pragma once

// Locks that order the planning of reshapes. Each lasts until the transaction ends, and none is in
// the way of anything but another reshape.

#include "core/base/ids.h"
#include "extension/pg/guard.h"

namespace cleave::extension {

void claim_table(Oid table);
// Many tables can join a group at once, but not while its layout is planned anew.
void claim_to_join(ColocationId group);
void claim_to_reshape(ColocationId group);

// On a worker. A transaction that the coordinator has committed may still be only prepared here,
// and these make its successors wait: the next batch from the same node, the cutover, and the
// steps that make or drop scratch tables.
void claim_to_apply(JobId job, NodeId from);
void claim_to_swap(JobId job);
// One job at a time drops them.
void claim_retired_shards();

}  // namespace cleave::extension
