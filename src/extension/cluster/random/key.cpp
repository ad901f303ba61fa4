#include "extension/cluster/random/key.h"

#include "extension/pg/function.h"
#include "extension/pg/names.h"

extern "C" {
#include "catalog/heap.h"
#include "catalog/pg_am.h"
#include "catalog/pg_partitioned_table.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "parser/parse_expr.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace cleave::extension {

Sql random_key_text(Oid table) {
  return sql("cleave_internal.drawn_key({}::pg_catalog.regclass, cleave_internal.no_key())",
             regclass_text(table));
}

void store_random_key(Relation table) {
  const std::string text = sql("SELECT {}", random_key_text(table->rd_id)).text();
  pg_call([&] {
    const auto* parsed = linitial_node(RawStmt, raw_parser(text.c_str(), RAW_PARSE_DEFAULT));
    const auto* target = linitial_node(ResTarget, castNode(SelectStmt, parsed->stmt)->targetList);
    Node* key =
        transformExpr(make_parsestate(nullptr), target->val, EXPR_KIND_PARTITION_EXPRESSION);
    AttrNumber column = InvalidAttrNumber;
    Oid collation = InvalidOid;
    Oid operators = GetDefaultOpClass(INT4OID, HASH_AM_OID);
    StorePartitionKey(table, PARTITION_STRATEGY_HASH, 1, &column, lappend(NIL, key), &operators,
                      &collation);
  });
}

bool has_random_key(Oid table) {
  return pg_call([&] {
    HeapTuple row = SearchSysCache1(PARTRELID, ObjectIdGetDatum(table));
    if (row == nullptr) return false;
    const auto* form = reinterpret_cast<Form_pg_partitioned_table>(GETSTRUCT(row));
    Node* key = nullptr;
    if (form->partstrat == PARTITION_STRATEGY_HASH && form->partnatts == 1 &&
        form->partattrs.values[0] == InvalidAttrNumber) {
      bool is_null = false;
      const Datum stored =
          SysCacheGetAttr(PARTRELID, row, Anum_pg_partitioned_table_partexprs, &is_null);
      key = static_cast<Node*>(
          linitial(static_cast<List*>(stringToNode(TextDatumGetCString(stored)))));
    }
    ReleaseSysCache(row);
    if (key == nullptr || !IsA(key, FuncExpr)) return false;
    const Oid function = castNode(FuncExpr, key)->funcid;
    return strcmp(get_func_name(function), "drawn_key") == 0 &&
           strcmp(get_namespace_name(get_func_namespace(function)), "cleave_internal") == 0;
  });
}

CLEAVE_FUNCTION(cleave_no_key) { return call.return_null(); }

}  // namespace cleave::extension
