#include "tools/status/as_json.h"

#include <cmath>
#include <initializer_list>

#include "tools/format/json.h"
#include "tools/status/glyphs.h"

namespace cleave::status {
namespace {

// The text of a JSON value. It converts from what it can hold, so that an object reads as a list.
struct Json {
  // NOLINTBEGIN(google-explicit-constructor)
  Json() = default;
  Json(const std::string& value) : text(format::json_string(valid_utf8(value))) {}
  Json(bool value) : text(value ? "true" : "false") {}
  Json(int value) : text(std::to_string(value)) {}
  Json(std::int64_t value) : text(std::to_string(value)) {}
  Json(double value) : text(std::isfinite(value) ? fmt::format("{:g}", value) : "null") {}
  template <class Tag, class Number>
  Json(Id<Tag, Number> id) : Json(id.value()) {}
  template <class Value>
  Json(const std::optional<Value>& value) : Json(value ? Json(*value) : Json()) {}
  // NOLINTEND(google-explicit-constructor)

  std::string text = "null";
};

Json json_object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json json;
  json.text = "{";
  for (const auto& [name, value] : members) {
    json.text += fmt::format(R"({}"{}":{})", json.text.size() > 1 ? "," : "", name, value.text);
  }
  json.text += '}';
  return json;
}

template <class Item, class Convert>
Json json_array(const std::vector<Item>& items, Convert convert) {
  Json json;
  json.text = "[";
  for (const Item& item : items)
    json.text += (json.text.size() > 1 ? "," : "") + convert(item).text;
  json.text += ']';
  return json;
}

Json node_json(const Node& node, const Total& total) {
  return json_object({{"node_id", node.id},
                      {"host", node.host},
                      {"port", node.port},
                      {"weight", node.weight},
                      {"answers", node.answers},
                      {"shard_count", total.shards},
                      {"size", total.size()}});
}

Json job_json(const Job& job) {
  return json_object({{"job_id", job.id},
                      {"kind", job.kind},
                      {"table_name", job.table},
                      {"state", job.state},
                      {"paused", job.paused},
                      {"rows_copied", job.rows_copied},
                      {"rows_total", job.rows_total},
                      {"lag_bytes", job.lag},
                      {"blocked_by", job.blocked_by},
                      {"error", job.error},
                      {"seconds", job.seconds}});
}

Json held_slot_json(const HeldSlot& held) {
  return json_object({{"node_id", held.node},
                      {"slot_name", held.slot},
                      {"awaited_node_id", held.awaited_node},
                      {"awaited_slot_name", held.awaited_slot},
                      {"job_id", held.job},
                      {"seconds", held.seconds}});
}

Json queue_json(const Queue& queue) {
  return json_object({{"node_id", queue.node},
                      {"table_name", queue.table},
                      {"batches", queue.batches},
                      {"rows", queue.rows},
                      {"bytes", queue.bytes},
                      {"broken_batches", queue.broken_batches},
                      {"last_error", queue.last_error}});
}

Json shard_json(const Shard& shard) {
  return json_object({{"shard_id", shard.id}, {"node_id", shard.node}, {"size", shard.size}});
}

Json table_json(const Table& table) {
  const Total total = total_of(table);
  return json_object({{"table_name", table.name},
                      {"size", total.size()},
                      {"skew", total.skew()},
                      {"shards", json_array(table.shards, shard_json)}});
}

}  // namespace

std::string as_json(const Status& status) {
  const auto with_total = [&](const Node& node) {
    return node_json(node, total_on(node.id, status));
  };
  const Json json = json_object({{"database", status.database},
                                 {"time", status.time},
                                 {"nodes", json_array(status.nodes, with_total)},
                                 {"jobs", json_array(status.jobs, job_json)},
                                 {"held_slots", json_array(status.held_slots, held_slot_json)},
                                 {"queue", json_array(status.queues, queue_json)},
                                 {"tables", json_array(status.tables, table_json)}});
  return json.text + '\n';
}

std::string as_json(const Error& error) {
  return json_object({{"error", error.message()}}).text + '\n';
}

}  // namespace cleave::status
