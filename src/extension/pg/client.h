#pragma once

// The server's side of its client's connection.

#include "extension/pg/guard.h"

// libpq.h includes libpq-be.h only for these types, and that needs Kerberos's headers, which the
// server's development package does not bring.
#define LIBPQ_BE_H
struct Port;
struct ClientSocket;

extern "C" {
#include "libpq/libpq.h"
}
