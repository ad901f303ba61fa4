#include "extension/pg/invalidation.h"

extern "C" {
#include "utils/inval.h"
}

namespace cleave::extension {
namespace {

// Never freed, because invalidations still arrive while the process exits.
std::vector<RelationListener>* listeners = nullptr;

void tell_listeners(Datum argument, Oid relation) {
  for (const RelationListener listener : *listeners) listener(argument, relation);
}

}  // namespace

void listen_to_relation_changes(RelationListener listener) {
  if (listeners == nullptr) {
    listeners = new std::vector<RelationListener>;
    pg_call(CacheRegisterRelcacheCallback, tell_listeners, Datum{0});
  }
  listeners->push_back(listener);
}

}  // namespace cleave::extension
