#include "extension/pg/invalidation.h"

extern "C" {
#include "utils/inval.h"
}

namespace cleave::extension {
namespace {

// Never freed, because invalidations still arrive while the process exits.
std::vector<std::pair<RelationListener, Datum>>* listeners = nullptr;

void tell_listeners(Datum /*unused*/, Oid relation) {
  for (const auto& [listener, argument] : *listeners) listener(argument, relation);
}

}  // namespace

void listen_to_relation_changes(RelationListener listener, Datum argument) {
  if (listeners == nullptr) {
    listeners = new std::vector<std::pair<RelationListener, Datum>>;
    pg_call(CacheRegisterRelcacheCallback, tell_listeners, Datum{0});
  }
  listeners->emplace_back(listener, argument);
}

CatalogWatch::CatalogWatch(std::initializer_list<int> caches) {
  constexpr auto kNote = [](Datum watch, auto... /*what*/) {
    reinterpret_cast<CatalogWatch*>(DatumGetPointer(watch))->note_change();
  };
  for (const int cache : caches) {
    if (cache == kRelations) {
      listen_to_relation_changes(kNote, PointerGetDatum(this));
    } else {
      pg_call(CacheRegisterSyscacheCallback, cache, SyscacheCallbackFunction{kNote},
              PointerGetDatum(this));
    }
  }
}

}  // namespace cleave::extension
