#pragma once

// The settings that say how times, numbers and words are read and written, and named_settings().
//
// No query that goes to a worker depends on them. But a worker must evaluate the expressions of
// indexes and validate checks, and sites mark functions such as one of `moment::date` immutable in
// order to index them. Those get the results that the session would get.

#include "core/base/bytes.h"
#include "core/base/sql.h"

namespace cleave::extension::remote {

// For a request. Each is written after a byte above 127.
void put_conventions(std::string& out);
// On a worker, with all that is left of the reader. Also gives up those of earlier requests.
void follow_conventions(ByteReader& in);

// The same for a new connection that sends no requests.
Sql statement_for_conventions();

// Does nothing if that takes any rights, because anyone can name a setting in a function.
void set_as_anyone(const std::string& name, const std::string& value);

}  // namespace cleave::extension::remote
