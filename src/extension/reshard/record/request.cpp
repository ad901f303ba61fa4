#include "extension/reshard/record/request.h"

#include <array>

#include "core/base/bytes.h"
#include "extension/pg/names.h"

namespace cleave::extension {

std::string_view name_of(JobKind kind) {
  constexpr std::array<std::string_view, 8> kNames{"distribute", "alter", "undistribute", "split",
                                                   "merge",      "move",  "rebalance",    "drain"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string Request::pack() const {
  static_assert(std::is_trivially_copyable_v<RequestOptions>);
  const RequestOptions options = *this;
  std::string bytes(reinterpret_cast<const char*>(&options), sizeof options);
  bytes += search_path + '\0' + (column ? 'c' : '-') + column.value_or("") + '\0';
  append_number<std::uint32_t>(bytes, nodes.size());
  for (const NodeId node : nodes) append_number<std::uint32_t>(bytes, node.value());
  for (const ShardId shard : shards) append_number<std::uint64_t>(bytes, shard.value());
  return bytes;
}

Request Request::unpack(std::string_view bytes) {
  ByteReader reader(bytes);
  RequestOptions options;
  memcpy(&options, reader.bytes(sizeof options).data(), sizeof options);
  Request request{options, {}, {}, {}, std::string{reader.text()}};
  const bool has_column = reader.tag() == 'c';
  if (const std::string_view column = reader.text(); has_column) request.column = column;
  for (auto left = reader.number<std::uint32_t>(); left > 0; --left) {
    request.nodes.emplace_back(reader.number<std::uint32_t>());
  }
  while (!reader.done()) request.shards.emplace_back(reader.number<std::uint64_t>());
  return request;
}

Error Request::refusal(SqlState state) const {
  if (drained_node) return {state, "cannot drain node {}", drained_node->value()};
  if (is_for_cluster()) return {state, "cannot rebalance the cluster"};
  const std::string name = relation_name(table);
  switch (kind) {
    case JobKind::move:
      return {state, "cannot move shard {} of \"{}\"", shards.front().value(), name};
    case JobKind::split:
      return {state, "cannot split shard {} of \"{}\"", shards.front().value(), name};
    case JobKind::merge:
      return {state, "cannot merge shards of \"{}\"", name};
    case JobKind::undistribute:
      return {state, "cannot undistribute \"{}\"", name};
    default:
      if (column) return {state, "cannot distribute \"{}\" by \"{}\"", name, *column};
      if (kind == JobKind::distribute) return {state, "cannot distribute \"{}\" randomly", name};
      return {state, "cannot change the distribution of \"{}\"", name};
  }
}

}  // namespace cleave::extension
