#include "extension/reshard/record/shard_names.h"

#include "extension/pg/names.h"
#include "extension/pg/spi.h"

extern "C" {
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace cleave::extension {

std::string name_in_shard(const std::string& name, ShardId shard) {
  constexpr std::size_t kLongest = NAMEDATALEN - 1;
  std::string suffix = fmt::format("_{}", shard.value());
  if (name.size() + suffix.size() <= kLongest) return name + suffix;
  const auto* bytes = reinterpret_cast<const unsigned char*>(name.data());
  suffix = fmt::format("_{:08x}{}", hash_bytes(bytes, name.size()), suffix);
  return name.substr(0, pg_call(pg_mbcliplen, name.data(), name.size(), kLongest - suffix.size())) +
         suffix;
}

Oid index_in_shard(Oid index, ShardId shard) {
  const FormData_pg_class model = describe(index);
  const std::string name = name_in_shard(NameStr(model.relname), shard);
  return pg_call(get_relname_relid, name.c_str(), model.relnamespace);
}

ShardIds::ShardIds(Oid table, std::size_t expected)
    : schema_(describe(table).relnamespace),
      names_(catalog_session().values<std::string>(
          sql("SELECT relname FROM pg_class WHERE oid = ANY ({}::oid ||"
              " ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = {}))",
              table, table))),
      expected_(expected) {}

ShardId ShardIds::next() {
  while (true) {
    // A restore can set the sequence back.
    while (drawn_.empty()) {
      drawn_ = catalog_session().values<ShardId>(
          sql("SELECT id FROM (SELECT nextval('cleave_internal.shard_id_seq') id"
              "                FROM generate_series(1, {})) drawn"
              " WHERE NOT EXISTS (SELECT FROM cleave_internal.shard WHERE shard_id = id)"
              " AND NOT EXISTS (SELECT FROM cleave_internal.job_target WHERE shard_id = id)"
              " ORDER BY 1 DESC",
              std::max<std::size_t>(expected_, 1)));
    }
    const ShardId id = drawn_.back();
    drawn_.pop_back();
    if (is_free(id)) return id;
  }
}

bool ShardIds::is_free(ShardId id) const {
  return std::ranges::none_of(names_, [&](const std::string& model) {
    const std::string name = name_in_shard(model, id);
    return pg_call([&] {
      return get_relname_relid(name.c_str(), schema_) != InvalidOid ||
             SearchSysCacheExists2(TYPENAMENSP, CStringGetDatum(name.c_str()),
                                   ObjectIdGetDatum(schema_));
    });
  });
}

}  // namespace cleave::extension
