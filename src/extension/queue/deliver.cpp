#include "extension/queue/deliver.h"

#include "core/base/transient.h"
#include "extension/cluster/random/draw.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/pg/tuple/codec.h"
#include "extension/pg/version.h"

extern "C" {
#include "executor/spi.h"
#include "parser/parse_coerce.h"
#include "parser/parse_type.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/queryenvironment.h"
#include "utils/syscache.h"
#include "utils/tuplestore.h"
}

namespace cleave::extension {
namespace {

// Runs a statement that knows the batches' rows as the table "queued".
Rows query_rows(const std::vector<const QueuedBatch*>& batches, const std::vector<Oid>& types,
                const Sql& statement) {
  pg_call(SPI_connect);
  EphemeralNamedRelationData queued{};
  queued.md.name = const_cast<char*>("queued");
  queued.md.enrtype = ENR_NAMED_TUPLESTORE;
  TupleDesc columns = queued.md.tupdesc = pg_call(CreateTemplateTupleDesc, std::ssize(types));
  for (int at = 0; at < columns->natts; ++at) {
    pg_call(TupleDescInitEntry, columns, at + 1, batches.front()->header.columns[at].name.c_str(),
            types[at], -1, 0);
  }
  constexpr int kKilobytesInMemory = 32 << 10;
  Tuplestorestate* store = pg_call(tuplestore_begin_heap, false, false, kKilobytesInMemory);
  queued.reldata = store;
  const RowCodec codec(types);
  RowValues values(columns->natts);
  const Arena arena;
  for (const QueuedBatch* batch : batches) {
    queued.md.enrtuples += batch->rows;
    for (ByteReader in(batch->body); !in.done(); arena.reset()) {
      const AllocateIn for_row(arena);
      codec.read(change::Tuple::read(in), values);
      pg_call([&] { tuplestore_puttuple(store, values.form(columns)); });
    }
  }
  pg_call(SPI_register_relation, &queued);
  pg_call(SPI_execute, statement.text().c_str(), /*read_only=*/false, 0);
  Rows rows = spi_rows();
  pg_call(tuplestore_end, store);
  pg_call(SPI_finish);
  return rows;
}

void require_intact(const QueuedBatch& batch) {
  require_not_outdated(batch);
  if (batch.format != QueuedBatch::kFormat) {
    throw Error(sqlstate::kNotSupported,
                "the batch has format {}, and this version of cleave reads {}", batch.format,
                QueuedBatch::kFormat)
        .with_hint("Install the version that queued it, and call cleave.retry_batch().");
  }
  if (batch.checksum() == batch.stored_checksum) return;
  throw Error(sqlstate::kDataCorrupted, "the batch is damaged: its checksum is wrong");
}

// The right to insert was checked when the rows were queued, so they outlast it, and their role.
// The owner then stands in, unless that would take them past a policy. Delivery may run in
// anybody's session, whose temporary tables must not hide what a function names.
ActAs act_as_inserter(const BatchHeader& header) {
  const FormData_pg_class table = describe(header.table);
  const bool exists = pg_call([&] { return SearchSysCacheExists1(AUTHOID, header.role); });
  const bool may_insert =
      exists && pg_call([&] {
        return pg_class_aclcheck(header.table, header.role, ACL_INSERT) == ACLCHECK_OK &&
               DatumGetBool(OidFunctionCall3(F_HAS_SCHEMA_PRIVILEGE_OID_OID_TEXT, header.role,
                                             table.relnamespace, CStringGetTextDatum("USAGE")));
      });
  if (!may_insert && !table.relrowsecurity)
    return ActAs(table.relowner, R"("$user", public, pg_temp)");
  if (!exists) throw Error(sqlstate::kUndefinedObject, "the role that queued the rows was dropped");
  const bool is_blank = header.search_path.find_first_not_of(" \t\n\r\f") == std::string::npos;
  return ActAs(header.role, is_blank ? kSystemSearchPath : header.search_path + ", pg_temp");
}

// Only a batch from before cleave 0.2 can have another type than its column.
// An explicit cast to the column's own type would cut a value that an assignment refuses.
Sql converted(const QueuedColumn& column, Oid from, Oid to) {
  const Identifier name{column.name};
  if (pg_call(can_coerce_type, 1, &from, &to, COERCION_ASSIGNMENT)) return to_sql(name);
  return sql("{}::pg_catalog.text::{}", name,
             Sql::verbatim(pg_call(format_type_extended, pg_call(getBaseType, to), -1,
                                   FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY)));
}

}  // namespace

std::vector<Oid> types_of(const BatchHeader& header) {
  const ActAs superuser = ActAs::superuser();
  std::vector<Oid> types;
  for (const QueuedColumn& column : header.columns) {
    Oid type = InvalidOid;
    std::int32_t modifier = 0;
    pg_call(parse_type, column.type.c_str(), &type, &modifier, /*missing_ok=*/true);
    // It may have been renamed.
    if (type == InvalidOid) type = pg_call(get_atttype, header.table, column.number);
    if (type == InvalidOid)
      throw Error(sqlstate::kUndefinedObject, "type {} no longer exists", column.type);
    types.push_back(type);
  }
  return types;
}

bool blames_the_batch(const Error& error) {
  constexpr std::array<std::string_view, 6> kPassing{"25", "28", "3D", "53", "55000", "58"};
  return !may_pass(error.state()) && std::ranges::none_of(kPassing, [&](std::string_view start) {
    return error.state().text().starts_with(start);
  });
}

void require_not_outdated(const QueuedBatch& batch) {
  if (batch.format != QueuedBatch::kOutdated) return;
  throw Error(sqlstate::kDatatypeMismatch, "batch {} no longer fits its table", batch.id.value())
      .with_detail("The table has changed since, and the change could not be made to these rows.")
      .with_hint("Insert what you need of cleave.batch_rows(), and call cleave.discard_batch().");
}

// A column is known by its number, which outlasts a new name. New columns get their defaults.
void deliver(std::span<const QueuedBatch> batches) {
  std::ranges::for_each(batches, require_intact);
  const BatchHeader& header = batches.front().header;
  pg_call(LockRelationOid, header.table, RowExclusiveLock);
  if (!relation_exists(header.table))
    throw Error(sqlstate::kUndefinedTable, "the table was dropped");
  const std::vector<Oid> types = types_of(header);
  std::vector<Identifier> names;
  std::vector<Sql> values;
  {
    const OpenRelation table(header.table, NoLock);
    for (std::size_t at = 0; at < types.size(); ++at) {
      const QueuedColumn& column = header.columns[at];
      // It was dropped before the batch was dumped.
      if (column.number == InvalidAttrNumber) continue;
      if (column.number < 1 || column.number > table->rd_att->natts) {
        throw Error(sqlstate::kUndefinedColumn, "the table never had column \"{}\"", column.name);
      }
      const FormData_pg_attribute* now = TupleDescAttr(table->rd_att, column.number - 1);
      if (now->attisdropped || now->attgenerated != 0) continue;
      names.push_back({NameStr(now->attname)});
      values.push_back(converted(column, types[at], now->atttypid));
    }
  }
  const ActAs inserter = act_as_inserter(header);
  set_locally("cleave.async_insert", "off");
  const Sql insert = sql("INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE SELECT {} FROM queued",
                         qualified_name(header.table), names, values);
  std::map<Oid, std::vector<const QueuedBatch*>> by_draw;
  for (const QueuedBatch& batch : batches) by_draw[batch.drawn_shard].push_back(&batch);
  for (const auto& [shard, part] : by_draw) {
    const RepeatDraw draw(shard);
    query_rows(part, types, insert);
  }
}

Rows rows_as_json(const QueuedBatch& batch) {
  return query_rows({&batch}, types_of(batch.header),
                    sql("SELECT pg_catalog.to_jsonb(queued.*) FROM queued"));
}

}  // namespace cleave::extension
