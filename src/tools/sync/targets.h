#pragma once

#include <map>
#include <mutex>
#include <set>

#include "core/load/table_writer.h"
#include "tools/sync/config/config.h"
#include "tools/sync/vocabulary.h"

namespace cleave::sync {

// A session that reads values as the decoders write them.
pq::Connection connect_to_target(const Config& config, pq::Waiter& waiter);

// In how many ways a type lets one value be written.
enum class Spelling : std::uint8_t { bytes, integer, uuid, free };

struct Target {
  struct Comparison {
    Spelling spelling;
    // A COLLATE clause, or nothing.
    Sql collation;
  };

  Shape shape;
  load::TargetTable table;
  // By column.
  std::vector<Comparison> comparisons{};
  // The columns of each unique index.
  std::vector<std::vector<std::string>> unique_keys{};
  // Those of its replica identity, if that is an index.
  std::vector<std::string> identity{};
  // The generated columns, in lower case. Their fields are not needed.
  std::set<std::string> generated{};
  // How many source tables map to it.
  int sources = 0;
  // An update is a delete and an insert, and pipelines keep no order between tables, so foreign
  // keys must neither act nor be checked.
  bool as_replica = false;
};

// The tables that the mappings name.
class Targets {
 public:
  // Throws, with the mapping's file and line, for a table that cannot be loaded.
  Targets(Session& session, const Config& config);

  const Target& of(const Mapping& mapping) const { return *by_mapping_.at(&mapping); }
  const Target& of(const Shape& shape) const;
  // The table with these fields of the source's key as its key, if a unique index vouches for them,
  // and else with its primary key. That is then one more constraint: rows that only the source's
  // key tells apart are refused, and do not replace each other.
  const Target& keyed_by(RelationId table, const std::vector<std::string>& fields) const;

 private:
  std::map<RelationId, Target> tables_;
  std::map<const Mapping*, Target*> by_mapping_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<RelationId, std::set<std::string>>, Target> rekeyed_;
};

}  // namespace cleave::sync
