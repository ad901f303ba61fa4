#include "extension/capture/hold/order.h"

#include "extension/catalog/lookup.h"
#include "extension/cluster/request/command.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"

extern "C" {
#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_subscription.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

struct Reader {
  std::string slot;
  std::string plugin;

  bool operator==(const Reader&) const = default;
};

struct Stream {
  Lsn end;
  std::vector<Reader> readers;
  // The slots for whose clients commits may wait.
  std::set<std::string> synchronous;

  bool has(const Reader& reader) const { return std::ranges::count(readers, reader) != 0; }
};

struct Wait {
  // If not, only wal2json's clients see the table.
  bool published = false;
  // Whether the awaited slots must deliver the current transaction too.
  bool for_commit = false;
};

using Waits = std::map<Passage, Wait>;
using Streams = std::map<NodeId, Stream>;

Stream stream_from(const Rows& rows) {
  Stream stream{rows.at(0).get<Lsn>(0), {}, {}};
  for (const Row& row : rows) {
    if (!row.fields().at(1)) continue;
    stream.readers.push_back({row.get<std::string>(1), row.get<std::string>(2)});
    if (row.get<bool>(4)) stream.synchronous.insert(row.get<std::string>(1));
  }
  return stream;
}

Streams survey(const Waits& waits) {
  const Sql query =
      sql("SELECT * FROM cleave_internal.end_of_wal() LEFT JOIN cleave_internal.reader ON true");
  std::set<NodeId> nodes;
  for (const auto& [passage, wait] : waits) nodes.insert({passage.from, passage.to});
  std::map<NodeId, Reply> replies;
  for (const NodeId node : nodes) {
    if (node != kCoordinator) replies.emplace(node, NodeSession(node).start(query));
  }
  Streams streams;
  if (nodes.contains(kCoordinator))
    streams[kCoordinator] = stream_from(catalog_session().query(query));
  for (const auto& [node, reply] : replies)
    streams[node] = stream_from(NodeSession::rows_of(reply));
  return streams;
}

// Slots of one name are taken for one client's. Any other two may be the same client's.
bool may_share_client(const Reader& held, const Stream& here, const Reader& awaited,
                      const Stream& there) {
  if (there.has(held)) return awaited == held;
  return awaited.plugin == held.plugin && !here.has(awaited);
}

// The values of the new rows, but for their ids.
std::vector<Sql> holds_for(const Waits& waits, const Streams& streams, std::optional<JobId> job) {
  std::vector<Sql> holds;
  for (const auto& [passage, wait] : waits) {
    const Stream& here = streams.at(passage.to);
    const Stream& there = streams.at(passage.from);
    for (const Reader& held : here.readers) {
      if (!wait.published && held.plugin != "wal2json") continue;
      for (const Reader& awaited : there.readers) {
        if (!may_share_client(held, here, awaited, there)) continue;
        // Nobody could release the hold while its own commit waited for the held client.
        if (here.synchronous.contains(held.slot)) set_locally("synchronous_commit", "local");
        holds.push_back(
            sql("(nextval('cleave_internal.hold_id_seq'), {}, {}, {}, {}, {}, {}, {}, "
                "pg_current_xact_id(), {})",
                passage.to, Text{held.slot}, here.end, passage.from, Text{awaited.slot}, there.end,
                wait.for_commit, job));
      }
    }
  }
  return holds;
}

void place_holds(const Waits& waits, std::optional<JobId> job) {
  const InternalWrites internal;
  // Two transactions whose positions interleave could each hold up what the other awaits.
  pg_call(LockDatabaseObject, SubscriptionRelationId, InvalidOid, 0xC1EA, ExclusiveLock);
  const std::vector<Sql> holds = holds_for(waits, survey(waits), job);
  if (holds.empty()) return;
  for (const Row& row : catalog_session().query(
           sql("WITH made AS (INSERT INTO cleave_internal.hold VALUES {} RETURNING *)"
               " SELECT node_id, json_agg(made) FROM made WHERE node_id <> 0 GROUP BY 1",
               holds))) {
    NodeSession(row.get<NodeId>(0))
        .start(sql("INSERT INTO cleave_internal.hold"
                   " SELECT * FROM json_populate_recordset(NULL::cleave_internal.hold, {})",
                   Text{row.get<std::string>(1)}));
  }
}

// What was rolled back to a savepoint stays listed, and costs only a needless hold.
struct Pending {
  Waits waits;
  std::optional<JobId> job;

  void add(Passage passage, Wait wait) {
    Wait& sum = waits[passage];
    sum = {sum.published || wait.published, sum.for_commit || wait.for_commit};
  }
};

}  // namespace

std::set<Oid> publications_of(Oid table) {
  std::vector<Oid> tree{table};
  if (describe(table).relispartition) {
    std::ranges::copy(oids_of(pg_call(get_partition_ancestors, table)), std::back_inserter(tree));
  }
  std::set<Oid> found;
  const auto add = [&](const List* publications) {
    std::ranges::copy(oids_of(publications), std::inserter(found, found.end()));
  };
  add(pg_call(GetAllTablesPublications));
  for (const Oid member : tree) {
    add(pg_call(GetRelationPublications, member));
    add(pg_call(GetSchemaPublications, pg_call(get_rel_namespace, member)));
  }
  return found;
}

void order_streams_along(Passage passage, Oid table, JobId job) {
  // The transaction may have changed the rows here before it moved them.
  Transaction::part<Pending>().add(passage,
                                   {!publications_of(table).empty(), passage.from == kCoordinator});
  Transaction::part<Pending>().job = job;
}

void order_streams_around_truncate(Oid table, NodeId worker) {
  const bool published = !publications_of(table).empty();
  Transaction::part<Pending>().add({worker, kCoordinator}, {published, /*for_commit=*/false});
  Transaction::part<Pending>().add({kCoordinator, worker}, {published, /*for_commit=*/true});
}

void place_pending_holds() {
  const auto* due = Transaction::find<Pending>();
  if (due == nullptr) return;
  pg_call([] { PushActiveSnapshot(GetTransactionSnapshot()); });
  place_holds(due->waits, due->job);
  pg_call(PopActiveSnapshot);
}

}  // namespace cleave::extension
