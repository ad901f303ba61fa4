#include "core/change/net_change.h"

#include <algorithm>

namespace cleave::change {
namespace {

// No relation has OID zero, so it stands for an absent place.
void write_place(std::string& out, const std::optional<Place>& place) {
  append_number(out, place ? place->relation.value() : 0U);
  if (place) out += place->tuple.bytes();
}

std::optional<Place> read_place(ByteReader& reader) {
  const RelationId relation{reader.number<std::uint32_t>()};
  if (relation == RelationId{}) return std::nullopt;
  return Place{relation, Tuple::read(reader)};
}

}  // namespace

void sort_for_applying(std::vector<NetChange>& changes) {
  std::ranges::stable_sort(changes, {}, [](const NetChange& change) {
    return std::pair{!change.before, (change.before ? change.before : change.after)->relation};
  });
}

NetChangeWriter::NetChangeWriter(const std::vector<RelationId>& emptied,
                                 std::size_t expected_size) {
  out_.reserve(expected_size);
  append_number(out_, static_cast<std::uint32_t>(emptied.size()));
  for (const RelationId relation : emptied) append_number(out_, relation.value());
}

void NetChangeWriter::add(const NetChange& change) {
  write_place(out_, change.before);
  write_place(out_, change.after);
  append_number(out_, change.copies);
}

NetChangeReader::NetChangeReader(std::string_view bytes) : reader_(bytes) {
  for (auto left = reader_.number<std::uint32_t>(); left > 0; --left) {
    emptied_.emplace_back(reader_.number<std::uint32_t>());
  }
}

std::optional<NetChange> NetChangeReader::next() {
  if (reader_.done()) return std::nullopt;
  return NetChange{read_place(reader_), read_place(reader_), reader_.number<std::uint32_t>()};
}

}  // namespace cleave::change
