#pragma once

#include "core/base/session.h"
#include "extension/pg/guard.h"

extern "C" {
#include "utils/relcache.h"
}

namespace cleave::extension {

using BatchId = Id<struct BatchTag, std::int64_t>;

// One table's batches for one node. They keep their order, and wait for no other lane.
struct Lane {
  NodeId node;
  Oid table = InvalidOid;
};

struct QueuedColumn {
  AttrNumber number;
  std::string name;
  std::string type;

  bool operator==(const QueuedColumn&) const = default;
};

// Batches with equal headers can be delivered as one.
struct BatchHeader {
  Oid table;
  Oid role;
  std::string search_path;
  std::vector<QueuedColumn> columns;

  bool operator==(const BatchHeader&) const = default;
};

struct QueuedBatch {
  static constexpr int kFormat = 1;
  // The same bytes, from before a change of the table that could not be made to them.
  static constexpr int kOutdated = 0;

  BatchHeader header;
  // Rows as RowCodec writes them.
  std::string body{};
  int rows = 0;
  // Only for a randomly distributed table.
  Oid drawn_shard = InvalidOid;
  // These are set in one that was stored.
  BatchId id{};
  int format = kFormat;
  std::uint32_t stored_checksum = 0;

  std::uint32_t checksum() const;
  bool is_intact() const { return format == kFormat && checksum() == stored_checksum; }
};

// As which type a batch holds the values of a column.
Oid stored_type_for(Oid column_type);
QueuedColumn describe_column(AttrNumber number, const FormData_pg_attribute& column);

// For rows that the current role inserts into the table, and that are routed to the shard.
BatchHeader header_for(Oid table, Relation shard);

}  // namespace cleave::extension
