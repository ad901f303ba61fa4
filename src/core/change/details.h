#pragma once

// What pgoutput's Begin and Description say beyond what applying rows needs.

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/ids.h"
#include "core/base/lsn.h"
#include "core/base/sql.h"

namespace cleave::change {

// A type's OID on one server.
using TypeId = Id<struct TypeTag, std::uint32_t>;
using Time = std::chrono::sys_time<std::chrono::microseconds>;

struct TransactionDetails {
  // The start of the commit record.
  Lsn commit;
  Time committed_at;
  std::uint32_t xid;
};

struct ColumnDetails {
  std::string name;
  TypeId type;
  std::int32_t modifier;
  // Never set under a full replica identity, which is no key.
  bool in_key;
};

struct TableDetails {
  QualifiedName name;
  std::vector<ColumnDetails> columns;
  bool full_identity = false;
};

// For bytes that parse_message() reads as a Begin, and as a Description.
TransactionDetails transaction_details(std::string_view bytes);
TableDetails table_details(std::string_view bytes);

}  // namespace cleave::change
