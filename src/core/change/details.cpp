#include "core/change/details.h"

#include "core/base/bytes.h"

namespace cleave::change {

TransactionDetails transaction_details(std::string_view bytes) {
  using namespace std::chrono;
  ByteReader reader(bytes.substr(1));
  const Lsn commit{reader.number<std::uint64_t>()};
  const microseconds since_2000{static_cast<std::int64_t>(reader.number<std::uint64_t>())};
  return {commit, sys_days{year{2000} / January / 1} + since_2000, reader.number<std::uint32_t>()};
}

TableDetails table_details(std::string_view bytes) {
  ByteReader reader(bytes.substr(1 + sizeof(RelationId::Value)));
  TableDetails table;
  table.name.schema = reader.text();
  table.name.name = reader.text();
  table.full_identity = reader.tag() == 'f';
  for (auto left = reader.number<std::uint16_t>(); left > 0; --left) {
    const bool in_identity = (reader.number<std::uint8_t>() & 1U) != 0;
    table.columns.push_back({std::string(reader.text()), TypeId{reader.number<std::uint32_t>()},
                             static_cast<std::int32_t>(reader.number<std::uint32_t>()),
                             in_identity && !table.full_identity});
  }
  return table;
}

}  // namespace cleave::change
