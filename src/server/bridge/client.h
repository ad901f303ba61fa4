#pragma once

// The server's side of its client's connection.

#include "server/bridge/guard.h"

// libpq.h includes libpq-be.h only for this type, and that needs Kerberos's headers, which the
// server's development package does not bring.
#define LIBPQ_BE_H
struct Port;

extern "C" {
#include "libpq/libpq.h"
}
