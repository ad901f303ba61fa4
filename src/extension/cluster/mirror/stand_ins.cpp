#include "extension/cluster/mirror/stand_ins.h"

#include "extension/cluster/request/command.h"
#include "extension/pg/names.h"

extern "C" {
#include "catalog/pg_publication.h"
#include "storage/lock.h"
#include "utils/inval.h"
}

namespace cleave::extension {

bool lock_publication_copies(LOCKMODE mode, bool wait) {
  LOCKTAG tag;
  // The server's own locks on objects have zero in the last field.
  SET_LOCKTAG_OBJECT(tag, MyDatabaseId, PublicationRelationId, InvalidOid, 0xC1EA);
  if (pg_call(LockAcquire, &tag, mode, /*sessionLock=*/false, !wait) == LOCKACQUIRE_NOT_AVAIL)
    return false;
  pg_call(AcceptInvalidationMessages);
  return true;
}

void keep_publications_still() { lock_publication_copies(ShareLock, /*wait=*/true); }

void drop_stand_in(NodeId node, Oid table) {
  keep_publications_still();
  NodeSession(node).execute(sql("SELECT cleave_internal.drop_stand_in({})", regclass_text(table)));
}

}  // namespace cleave::extension
