#include "extension/cluster/node/identity.h"

#include "core/pq/identity.h"
#include "extension/catalog/scan.h"
#include "extension/cluster/node/directory.h"

extern "C" {
#include "access/parallel.h"
#include "access/xact.h"
#include "commands/dbcommands.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
}

namespace cleave::extension {
namespace {

char* wanted_identity = nullptr;
NodeId joining = kCoordinator;

Identity identity_in(const CatalogRow& row) {
  return {pg_call([&] { return DatumGetCString(DirectFunctionCall1(uuid_out, *row[0])); }),
          NodeId{DatumGetInt32(*row[1])}};
}

bool can_read_catalog() { return MyDatabaseId != InvalidOid && IsTransactionState(); }

// The transaction that adds a node must be able to reach it, and so must whoever completes that.
void require_identity(std::string_view wanted) {
  constexpr SqlState kConnectionRejected{"08004"};
  bool matches = false;
  std::string actual = "is in no cluster";
  scan_catalog_uncommitted(CatalogTable::membership, [&](const CatalogRow& row) {
    const Identity own = identity_in(row);
    matches |= own.text() == wanted;
    actual = wanted.starts_with(own.cluster)
                 ? fmt::format("is node {} of this cluster", own.node.value())
                 : "belongs to another cluster";
  });
  if (matches) return;
  throw Error(kConnectionRejected, "database \"{}\" is not that node: it {}",
              pg_call(get_database_name, MyDatabaseId), actual)
      .with_hint(
          "Check the node's address. If its database was renamed or replaced there, put it back.");
}

bool check_identity(char** wanted, void** /*extra*/, GucSource source) {
  if (source == PGC_S_CLIENT && !IsParallelWorker() && can_read_catalog()) {
    pg_entry([&] { require_identity(*wanted); });
  }
  return true;
}

const char* show_identity() {
  return pg_entry([]() -> const char* {
    const std::optional<Identity> own = can_read_catalog() ? own_identity() : std::nullopt;
    const std::string text = own ? own->text() : "";
    return pg_call(pstrdup, text.c_str());
  });
}

}  // namespace

void define_identity_setting() {
  pg_call(DefineCustomStringVariable, pq::kIdentitySetting,
          "The cluster and node that this database is, or that a connection requires it to be.",
          nullptr, &wanted_identity, "", PGC_BACKEND,
          GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE | GUC_NO_SHOW_ALL, check_identity, nullptr,
          show_identity);
}

std::optional<Identity> stored_identity() {
  std::optional<Identity> own;
  scan_catalog(CatalogTable::membership, std::nullopt,
               [&](const CatalogRow& row) { own = identity_in(row); });
  return own;
}

std::optional<Identity> own_identity() {
  std::optional<Identity> own = stored_identity();
  if (own && own->node == kCoordinator) {
    own->cluster = listed_cluster(DatabaseId{MyDatabaseId}).value_or(own->cluster);
  }
  return own;
}

Joining::Joining(NodeId node) { joining = node; }
Joining::~Joining() { joining = kCoordinator; }

// A server that is being examined has no id yet, and so has the coordinator's.
std::optional<Identity> identity_expected_of(NodeId node) {
  if (node == kCoordinator || node == joining) return std::nullopt;
  return Identity{own_identity().value_or(Identity{}).cluster, node};
}

}  // namespace cleave::extension
