#include "extension/query/route/lone.h"

#include "extension/pg/client.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "nodes/execnodes.h"
#include "tcop/pquery.h"
}

namespace cleave::extension {
namespace {

bool sync_is_next() {
  if (!client_has_sent_more()) return false;
  pq_startmsgread();
  const int next = pq_peekbyte();
  pq_endmsgread();
  return next == 'S';
}

}  // namespace

bool ends_its_transaction(const EState* query) {
  const PortalData* portal = ActivePortal;
  // Several statements in one message count as a block.
  if (portal == nullptr || IsTransactionBlock() || list_length(portal->stmts) != 1 ||
      linitial(portal->stmts) != query->es_plannedstmt) {
    return false;
  }
  // A portal with a name may belong to a function. A conversion of the result could fail.
  if (portal->name[0] != '\0' ||
      (query->es_plannedstmt->hasReturning && pg_get_client_encoding() != GetDatabaseEncoding())) {
    return false;
  }
  // Only the extended protocol has a cached plan, and there a transaction lasts until Sync.
  return portal->cplan == nullptr || pg_call(sync_is_next);
}

}  // namespace cleave::extension
