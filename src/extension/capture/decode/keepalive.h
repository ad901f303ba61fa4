#pragma once

#include "extension/pg/guard.h"

extern "C" {
#include "replication/logical.h"
}

namespace cleave::extension {

// Tells the client, about every 100 ms, that the decoder is alive and how far it has come. Between
// those times it only reads the clock. It may throw, so call it inside pg_entry.
//
// Time passes unheard in two places, and a decoder calls this from both:
//  - the origin filter, which sees every row's WAL record as it is read. A record that it drops
//    never reaches a change callback, and one that it keeps is silent until its commit;
//  - the change callbacks, for each change of a committed transaction that is not sent.
void keep_alive_while_skipping(LogicalDecodingContext* context);

// The same for a decoder that stands still. It also takes in what the client has confirmed.
void keep_alive_while_waiting(LogicalDecodingContext* context);

// False while a SQL function decodes.
bool streams_to_client();

}  // namespace cleave::extension
