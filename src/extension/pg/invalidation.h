#pragma once

#include "extension/pg/guard.h"

namespace cleave::extension {

// The relation is InvalidOid when all have changed. A listener must not throw.
using RelationListener = void (*)(Datum argument, Oid relation);

// Calls the listener at each invalidation of a relation, until the process ends.
//
// The server has room for ten such callbacks, its own among them, and ends a process that asks for
// more. So all listeners of a library share one.
void listen_to_relation_changes(RelationListener listener, Datum argument = 0);

// A version for a Cached value that is read from the server's catalogs. The server never forgets a
// callback, so a watch is a static variable.
class CatalogWatch {
 public:
  static constexpr int kRelations = -1;

  // Of system caches such as PROCOID, and kRelations.
  CatalogWatch(std::initializer_list<int> caches);
  CatalogWatch(const CatalogWatch&) = delete;
  CatalogWatch& operator=(const CatalogWatch&) = delete;

  std::uint64_t version() const { return version_; }
  void note_change() { ++version_; }

 private:
  std::uint64_t version_ = 1;
};

}  // namespace cleave::extension
