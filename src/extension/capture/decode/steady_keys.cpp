#include "extension/capture/decode/steady_keys.h"

#include "extension/pg/invalidation.h"

extern "C" {
#include "storage/ipc.h"
#include "utils/rel.h"
}

namespace cleave::extension {
namespace {

const SteadyKeys* current_keys = nullptr;

}  // namespace

SteadyKeys::SteadyKeys(Relation relation) : relation_(relation) {
  static bool listening = false;
  if (!listening) {
    listen_to_relation_changes(restore);
    listening = true;
  }
  if (!relation->rd_indexvalid) pg_call([&] { list_free(RelationGetIndexList(relation)); });
  primary_key_ = relation->rd_pkindex;
  identity_ = relation->rd_replidindex;
  current_keys = this;
}

SteadyKeys::~SteadyKeys() { current_keys = nullptr; }

// The server has rebuilt the entry in place by now. Its list of indexes stays marked as invalid, so
// the next change looks the keys up anew.
void SteadyKeys::restore(Datum /*argument*/, Oid /*relation*/) {
  // A FATAL error runs no destructor, but does close the relation.
  if (current_keys == nullptr || proc_exit_inprogress) return;
  current_keys->relation_->rd_pkindex = current_keys->primary_key_;
  current_keys->relation_->rd_replidindex = current_keys->identity_;
}

}  // namespace cleave::extension
