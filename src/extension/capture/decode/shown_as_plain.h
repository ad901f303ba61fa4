#pragma once

#include "extension/pg/guard.h"

struct catctup;
struct RelationData;

namespace cleave::extension {

// Makes a partitioned table pass for a plain one in this process's catalog cache, for a scope.
//
// pgoutput publishes a partitioned table only with publish_via_partition_root, and takes the
// table's kind from that cache. Forcing the option instead would change what it does with users'
// own partitions. For decoders only: it relies on the historic snapshot.
class ShownAsPlain {
 public:
  explicit ShownAsPlain(Oid table);
  ShownAsPlain(const ShownAsPlain&) = delete;
  ShownAsPlain& operator=(const ShownAsPlain&) = delete;
  ~ShownAsPlain();

  // The table, open for the scope and not locked.
  RelationData* relation() const { return relation_; }

  // Throws if a lookup in the scope may have seen the true kind, so that a change which the base
  // plugin then left out is decoded again rather than lost.
  void confirm() const;

 private:
  static void on_invalidation(Datum argument, int cache, std::uint32_t hash);

  Oid table_;
  catctup* entry_ = nullptr;
  RelationData* relation_ = nullptr;
  char true_kind_ = 0;
  bool invalidated_ = false;
};

}  // namespace cleave::extension
