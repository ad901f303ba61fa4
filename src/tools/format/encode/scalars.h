#pragma once

// From PostgreSQL's text for a value, in ISO style and UTC, to Debezium's JSON for it.

#include "tools/format/encode/field_type.h"

namespace cleave::format::encode {

using Encoder = void(std::string& out, std::string_view text, const FieldType& type);

Encoder string, boolean, integer, floating, numeric, money, bytea, bits, point, hstore;
Encoder date, milli_time, micro_time, milli_timestamp, micro_timestamp;
Encoder zoned_time, zoned_timestamp, interval;

// Whether a float, or a part of a point, is NaN or infinite.
bool has_no_number(std::string_view text);
// Whether a timestamp is in PostgreSQL's last thirty years, whose microseconds from 1970 run into
// Debezium's infinity and out of 64 bits.
bool is_too_late(std::string_view text);

}  // namespace cleave::format::encode
