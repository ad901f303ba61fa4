#pragma once

// The server's base headers. Include further ones after this file, inside extern "C".

// These come first: the server's port.h and c.h redefine printf, gettext and their like.
#include <fmt/core.h>
#include <libintl.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

// The module is built with hidden symbols; the server finds entry points by name.
#define PGDLLEXPORT __attribute__((visibility("default")))

#pragma GCC visibility push(default)
extern "C" {
#include "postgres.h"
// postgres.h must precede every other server header.
#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "utils/memutils.h"
}
#pragma GCC visibility pop
