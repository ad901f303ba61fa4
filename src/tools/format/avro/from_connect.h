#pragma once

#include <string>

#include "tools/format/decode/json.h"

namespace cleave::format::avro {

// The Avro schema that Confluent's AvroConverter makes of a Kafka Connect schema, with valid names.
//
// A `wide` one also takes the values that PostgreSQL has and a column's type lacks, such as a
// matrix in an array: each column that is not a string gets a further branch. It can read all that
// the other has written, so a registry takes it as the next version.
std::string schema_from_connect(const decode::Json& schema, bool wide);

}  // namespace cleave::format::avro
