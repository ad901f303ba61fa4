#pragma once

#include <map>

#include "load/table_writer.h"
#include "sync/config/config.h"

namespace cleave::sync {

// A session that reads values as the decoders write them.
pq::Connection connect_to_target(const Config& config, pq::Waiter& waiter);

struct Target {
  Shape shape;
  load::TargetTable table;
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
  const Target& of(const Shape& shape) const { return tables_.at(shape.id); }

 private:
  std::map<RelationId, Target> tables_;
  std::map<const Mapping*, Target*> by_mapping_;
};

}  // namespace cleave::sync
