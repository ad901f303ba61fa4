#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/ids.h"
#include "core/change/tuple.h"

namespace cleave::change {

struct Place {
  RelationId relation;
  Tuple tuple;
};

// All that happened to one row during a batch.
struct NetChange {
  // Where the row was before the batch, and its key then. Absent for a new row.
  std::optional<Place> before;
  // Where it is after the batch, and its values. Unchanged ones are those of the row `before`.
  // Absent for a deleted row.
  std::optional<Place> after;
  // More than one only for identical rows of a relation that has no key.
  std::uint32_t copies = 1;
};

// New rows last, and one relation at a time, which is kinder to the server's caches.
void sort_for_applying(std::vector<NetChange>& changes);

// A merged batch as it travels to a server: first the relations to empty, then the changes.
// Every `before` refers to the state just after the emptying, so the changes do not depend on
// each other, even when rows swap keys. New rows come last.
class NetChangeWriter {
 public:
  NetChangeWriter(const std::vector<RelationId>& emptied, std::size_t expected_size);

  void add(const NetChange& change);
  std::string finish() && { return std::move(out_); }

 private:
  std::string out_;
};

class NetChangeReader {
 public:
  explicit NetChangeReader(std::string_view bytes);

  const std::vector<RelationId>& emptied() const { return emptied_; }
  std::optional<NetChange> next();

 private:
  ByteReader reader_;
  std::vector<RelationId> emptied_;
};

}  // namespace cleave::change
