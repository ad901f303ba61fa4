#pragma once

#include <optional>
#include <string>

#include "core/pq/connection.h"

// Reaching a server. libpq applies connect_timeout, and leaves a silent host for the next one of a
// list, only in its blocking calls. A connection that does not block has to do both itself.
namespace cleave::pq {

// The caller owns the result, whatever its status.
pg_conn* start_connecting(const Address& address);

// Blocks. A server that would turn the user away has answered too.
bool answers_ping(const Address& address);

// Blocks. Whether the server is starting or shutting down.
bool refuses_connections(const Address& address);

// Where an unfinished connection is trying now, for messages and to notice that it has moved on.
std::string place_of(const pg_conn* connection);

// When to give up a host that is tried from now on: by connect_timeout, or else in ten seconds.
Deadline host_deadline(pg_conn* connection);

// The connection's options without the host that it is trying. Empty when it has no other.
std::optional<Address> other_hosts(pg_conn* connection);

}  // namespace cleave::pq
