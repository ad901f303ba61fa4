#pragma once

namespace cleave::pq {

// Shows CLUSTER/NODE for a database that is in a cluster. As an option of a connection, it makes
// the server refuse any other database. It is not under "cleave.", so that a server of a release
// that lacks it lets the connection in, and can say that the versions differ.
inline constexpr const char* kIdentitySetting = "cleave_internal.identity";

}  // namespace cleave::pq
