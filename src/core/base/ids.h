#pragma once

#include <compare>
#include <cstdint>

namespace cleave {

// A number that names one kind of thing. Ids of different kinds do not convert into each other.
template <class Tag, class Number>
class Id {
 public:
  using Value = Number;

  constexpr Id() = default;
  constexpr explicit Id(Number value) : value_(value) {}

  constexpr Number value() const { return value_; }
  constexpr auto operator<=>(const Id&) const = default;  // NOLINT(modernize-use-nullptr)

 private:
  Number value_{};
};

using JobId = Id<struct JobTag, std::int64_t>;
using ShardId = Id<struct ShardTag, std::int64_t>;
using NodeId = Id<struct NodeIdTag, std::int32_t>;
using ColocationId = Id<struct ColocationTag, std::int32_t>;
using ProcessId = Id<struct ProcessTag, std::int32_t>;
using DatabaseId = Id<struct DatabaseTag, std::uint32_t>;
// A relation's OID, outside the server. Server code uses the server's own Oid.
using RelationId = Id<struct RelationTag, std::uint32_t>;

inline constexpr NodeId kCoordinator{0};

}  // namespace cleave
