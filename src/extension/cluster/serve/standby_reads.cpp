#include "extension/cluster/serve/standby_reads.h"

#include "extension/cluster/node/remote_error.h"
#include "extension/pg/system_row.h"

extern "C" {
#include "access/genam.h"
#include "access/stratnum.h"
#include "utils/fmgroids.h"
}

namespace cleave::extension {
namespace {

// The catalog's first column holds the table, and its index starts with that.
template <class Form, class Predicate>
bool any_row(Oid catalog, Oid index, Oid table, Snapshot snapshot, const Predicate& matches) {
  const OpenRelation relation(catalog, AccessShareLock);
  return pg_call([&] {
    ScanKeyData key;
    ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));
    SysScanDesc scan = systable_beginscan(relation.get(), index, true, snapshot, 1, &key);
    HeapTuple row = nullptr;
    do {
      row = systable_getnext(scan);
    } while (row != nullptr && !matches(*reinterpret_cast<const Form*>(GETSTRUCT(row))));
    systable_endscan(scan);
    return row != nullptr;
  });
}

}  // namespace

void require_as_standby_knows_it(const Exchange& exchange, Oid table, NewColumns new_columns) {
  if (!exchange.header.moment || !exchange.header.moment->of_standby) return;
  const OpenRelation now(table, NoLock);
  const auto is_same_table = [&](const FormData_pg_class& then) {
    return then.relfilenode == now->rd_rel->relfilenode &&
           (new_columns == NewColumns::ignored || then.relnatts == now->rd_rel->relnatts);
  };
  const auto is_changed_column = [&](const FormData_pg_attribute& then) {
    if (then.attnum <= 0 || then.attisdropped) return false;
    const FormData_pg_attribute* column = TupleDescAttr(now->rd_att, then.attnum - 1);
    return then.atttypid != column->atttypid ||
           strcmp(NameStr(then.attname), NameStr(column->attname)) != 0;
  };
  Snapshot snapshot = exchange.snapshot();
  if (!any_row<FormData_pg_class>(RelationRelationId, ClassOidIndexId, table, snapshot,
                                  is_same_table) ||
      any_row<FormData_pg_attribute>(AttributeRelationId, AttributeRelidNumIndexId, table, snapshot,
                                     is_changed_column)) {
    throw standby_is_behind(fmt::format("\"{}\" has been truncated, rewritten or altered",
                                        RelationGetRelationName(now.get())));
  }
}

}  // namespace cleave::extension
