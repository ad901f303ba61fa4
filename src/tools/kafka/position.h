#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "core/base/ids.h"

namespace cleave::kafka {

using Partition = Id<struct KafkaPartitionTag, std::int32_t>;
using Offset = Id<struct KafkaOffsetTag, std::int64_t>;

inline Offset next(Offset offset) { return Offset{offset.value() + 1}; }

// For partitions of one topic, the offset of the next message.
using Positions = std::map<Partition, Offset>;
using TopicPositions = std::map<std::string, Positions>;

}  // namespace cleave::kafka
