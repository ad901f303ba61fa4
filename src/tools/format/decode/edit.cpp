#include "tools/format/decode/edit.h"

#include <algorithm>
#include <vector>

#include "core/base/number.h"
#include "tools/format/decode/decoder.h"
#include "tools/format/json.h"

namespace cleave::format::decode {
namespace {

constexpr Json kNull;

// A value that can be changed. It points into the texts that it was parsed from.
struct Node {
  explicit Node(const Json& from, std::string_view its_name = {}) : json(from), name(its_name) {
    for (const Json& each : from) parts.emplace_back(each, each.name);
  }

  Json json;
  std::string_view name;
  std::vector<Node> parts;
};

void append_node(std::string& out, const Node& node) {
  const bool is_object = node.json.is_object();
  if (!is_object && !node.json.is_array()) return append_json(out, node.json);
  out += is_object ? '{' : '[';
  for (const Node& part : node.parts) {
    if (&part != node.parts.data()) out += ',';
    if (is_object) (out += json_string(part.name)) += ':';
    append_node(out, part);
  }
  out += is_object ? '}' : ']';
}

std::optional<std::size_t> index_in(std::string_view text) {
  const std::optional<std::size_t> index = number_in<std::size_t>(text);
  if (index && *index > kMaxValues) return std::nullopt;
  return index;
}

// Takes a name off the path. The part is made if `create` is set, as MongoDB makes it. A repeated
// message may meet a later value of another kind, which the messages after it then put back.
Node* step_into(Node& node, std::string_view& path, bool create) {
  const auto named = [&](std::string_view name) {
    return std::ranges::find(node.parts, name, &Node::name);
  };
  const std::string_view name = path.substr(0, path.find('.'));
  if (name != path && node.json.is_object() && named(path) != node.parts.end()) {
    throw Error(kUnreadable, "{} could be a field's name or a path", excerpt(path))
        .with_hint("Set capture.mode=change_streams_update_full in the connector.");
  }
  path.remove_prefix(std::min(name.size() + 1, path.size()));
  if (const auto index = index_in(name); index && node.json.is_array()) {
    if (create && *index >= node.parts.size()) node.parts.resize(*index + 1, Node(kNull));
    return *index < node.parts.size() ? &node.parts[*index] : nullptr;
  }
  if (node.json.is_object() && named(name) != node.parts.end()) return &*named(name);
  if (!create) return nullptr;
  if (!node.json.is_object()) node = Node({.kind = Json::Kind::object}, node.name);
  return &node.parts.emplace_back(kNull, name);
}

void apply(Node& root, const Json& step) {
  const Json* value = step.find("value");
  Node* parent = nullptr;
  Node* node = &root;
  for (std::string_view path = step["path"].text; node != nullptr && !path.empty();) {
    parent = node;
    node = step_into(*node, path, value != nullptr);
  }
  if (node == nullptr) return;
  if (value != nullptr) {
    *node = Node(*value, node->name);
  } else if (const auto size = index_in(step["size"].text)) {
    if (node->json.is_array() && *size < node->parts.size()) node->parts.resize(*size, Node(kNull));
  } else if (parent != nullptr && parent->json.is_object()) {
    parent->parts.erase(parent->parts.begin() + (node - parent->parts.data()));
  } else {
    *node = Node(kNull);
  }
}

std::string& open_step(std::string& edit, std::string_view path) {
  if (std::ranges::count(path, '.') >= kMaxDepth) {
    throw Error(kUnreadable, "a path is deeper than the limit of {}", kMaxDepth);
  }
  edit += edit.empty() ? R"({"path":)" : R"(,{"path":)";
  return edit += json_string(path);
}

}  // namespace

void add_setting(std::string& edit, std::string_view path, const Json& value) {
  append_json(open_step(edit, path) += R"(,"value":)", value);
  edit += '}';
}

void add_removal(std::string& edit, std::string_view path) { open_step(edit, path) += '}'; }

void add_shortening(std::string& edit, std::string_view path, std::string_view size) {
  if (!index_in(size)) throw Error(kUnreadable, "{} is not an array's size", excerpt(size));
  open_step(edit, path) += fmt::format(R"(,"size":"{}"}})", size);
}

std::optional<std::string> edited(std::optional<std::string_view> value, std::string_view edit) {
  if (edit.empty()) return std::optional<std::string>(value);
  JsonParser value_parser;
  JsonParser edit_parser;
  Node root(value_parser.parse(value.value_or("null")));
  for (const Json& step : edit_parser.parse(fmt::format("[{}]", edit))) apply(root, step);
  if (root.json.is_null()) return std::nullopt;
  std::string text;
  append_node(text, root);
  return text;
}

}  // namespace cleave::format::decode
