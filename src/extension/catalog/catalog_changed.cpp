#include "extension/pg/function.h"

extern "C" {
#include "commands/trigger.h"
#include "utils/inval.h"
}

namespace cleave::extension {

CLEAVE_FUNCTION(cleave_catalog_changed) {
  if (!CALLED_AS_TRIGGER(call.info())) {
    throw Error(sqlstate::kNotSupported, "catalog_changed() can only be called as a trigger");
  }
  const auto* trigger = reinterpret_cast<TriggerData*>(call.info()->context);
  pg_call(CacheInvalidateRelcache, trigger->tg_relation);
  return PointerGetDatum(nullptr);
}

}  // namespace cleave::extension
