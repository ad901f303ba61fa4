#include "unit/core/pgoutput.h"

#include <fmt/format.h>

#include "core/change/net_change.h"

namespace cleave::test::pgoutput {
namespace {

using Kind = change::Value::Kind;

template <class Number>
std::string field(std::uint64_t number) {
  std::string out;
  append_number(out, static_cast<Number>(number));
  return out;
}

std::string id(RelationId relation) { return field<std::uint32_t>(relation.value()); }
std::string name(const std::string& text) { return text + '\0'; }

std::string show(const std::optional<change::Place>& place) {
  if (!place) return "-";
  return fmt::format("{}({})", place->relation.value(), fmt::join(cells_of(place->tuple), ","));
}

}  // namespace

std::string tuple(const Cells& cells) {
  std::string out = field<std::uint16_t>(cells.size());
  for (const std::string& cell : cells) {
    if (cell == kNull || cell == kUnchanged) {
      out += cell == kNull ? 'n' : 'u';
    } else {
      out += 'b' + field<std::uint32_t>(cell.size()) + cell;
    }
  }
  return out;
}

Cells cells_of(change::Tuple tuple) {
  std::vector<change::Value> values;
  tuple.decode(values);
  Cells cells;
  for (const auto& [kind, bytes] : values) {
    if (kind == Kind::null || kind == Kind::unchanged) {
      cells.emplace_back(kind == Kind::null ? kNull : kUnchanged);
    } else {
      cells.emplace_back(bytes);
    }
  }
  return cells;
}

std::string begin() {
  return 'B' + field<std::uint64_t>(1) + field<std::uint64_t>(2) + field<std::uint32_t>(3);
}

std::string commit(std::uint64_t end) {
  return 'C' + field<std::uint8_t>(0) + field<std::uint64_t>(end - 1) + field<std::uint64_t>(end) +
         field<std::uint64_t>(2);
}

std::string type() { return 'Y' + field<std::uint32_t>(20000) + name("public") + name("mood"); }

std::string describe(RelationId relation, char identity, const std::vector<bool>& key) {
  std::string out =
      'R' + id(relation) + name("public") + name("t") + identity + field<std::uint16_t>(key.size());
  for (const bool in_key : key) {
    out += field<std::uint8_t>(in_key ? 1 : 0) + name("column") + field<std::uint32_t>(17) +
           field<std::uint32_t>(UINT32_MAX);
  }
  return out;
}

std::string insert(RelationId relation, const Cells& row) {
  return 'I' + id(relation) + 'N' + tuple(row);
}

std::string update(RelationId relation, const Cells& row) {
  return 'U' + id(relation) + 'N' + tuple(row);
}

std::string update(RelationId relation, const Cells& old, const Cells& row) {
  return 'U' + id(relation) + 'K' + tuple(old) + 'N' + tuple(row);
}

std::string erase(RelationId relation, const Cells& old) {
  return 'D' + id(relation) + 'O' + tuple(old);
}

std::string truncate(const std::vector<RelationId>& relations) {
  std::string out = 'T' + field<std::uint32_t>(relations.size()) + field<std::uint8_t>(0);
  for (const RelationId relation : relations) out += id(relation);
  return out;
}

std::vector<std::string> lines_of(std::string_view batch) {
  change::NetChangeReader reader(batch);
  std::vector<std::string> lines;
  for (const RelationId relation : reader.emptied()) {
    lines.push_back(fmt::format("empty {}", relation.value()));
  }
  while (const auto change = reader.next()) {
    lines.push_back(show(change->before) + " > " + show(change->after) +
                    (change->copies == 1 ? "" : fmt::format(" x{}", change->copies)));
  }
  return lines;
}

}  // namespace cleave::test::pgoutput
