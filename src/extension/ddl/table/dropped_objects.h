#pragma once

// pg_event_trigger_dropped_objects() lists a table's objects, and not each shard's copy of them.

#include "extension/pg/guard.h"
#include "extension/pg/steps.h"

namespace cleave::extension {

// Notes the shards, and the parts of shards, that one statement drops.
class HiddenShardDrops {
 public:
  explicit HiddenShardDrops(const Node* statement);
  HiddenShardDrops(const HiddenShardDrops&) = delete;
  HiddenShardDrops& operator=(const HiddenShardDrops&) = delete;
  ~HiddenShardDrops();

  void add(Oid catalog, Oid object) { objects_.emplace(catalog, object); }
  bool hides(Oid catalog, Oid object, bool original) const {
    return (!original || repeats_for_shards_) && objects_.contains({catalog, object});
  }

 private:
  HiddenShardDrops* outer_;
  // Then an "original" part of a shard is not one that the statement names.
  bool repeats_for_shards_;
  std::set<std::pair<Oid, Oid>> objects_;
};

void note_dropped_object(const ObjectEvent& event);
void redirect_dropped_objects(const Paths& paths);

}  // namespace cleave::extension
