#pragma once

#include "extension/pg/guard.h"

struct RelationData;

namespace cleave::extension {

// Keeps the primary key and the replica identity in an open relation's cache entry, for a scope.
//
// wal2json has the server fill them in, and reads them again after it has written a row's columns.
// A catalog lookup in between lets in other sessions' invalidations, such as a job's, which clear
// them: the change would go out without its key. For decoders only, and one at a time: it relies
// on the historic snapshot, under which they cannot change.
class SteadyKeys {
 public:
  explicit SteadyKeys(RelationData* relation);
  SteadyKeys(const SteadyKeys&) = delete;
  SteadyKeys& operator=(const SteadyKeys&) = delete;
  ~SteadyKeys();

 private:
  static void restore(Datum argument, Oid relation);

  RelationData* relation_;
  Oid primary_key_ = InvalidOid;
  Oid identity_ = InvalidOid;
};

}  // namespace cleave::extension
