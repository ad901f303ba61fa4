#pragma once

#include <string>

#include "tools/format/decode/context.h"
#include "tools/format/decode/value_type.h"

namespace cleave::format::decode {

// From Debezium's {x, y}, {wkb, srid} or both.
void append_spatial(std::string& out, const Json& value, const ValueType& type, Context& context);

// From Debezium's line {a, b, c}, circle {center, radius}, or {wkb, extensions} for the rest.
void append_figure(std::string& out, const Json& value, Context& context);

// From Maxwell's POINT(x y), or PostgreSQL's own text.
void append_written_point(std::string& out, std::string_view text);

// From Debezium's {dimensions, vector}, for pgvector.
void append_sparse_vector(std::string& out, const Json& value);

}  // namespace cleave::format::decode
