#include "extension/reshard/rows/digest.h"

#include "extension/pg/names.h"
#include "extension/pg/tuple/reformat.h"
#include "extension/reshard/rows/row_index.h"
#include "extension/reshard/rows/target_finder.h"

extern "C" {
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

constexpr int kLongestValue = 200;

std::uint64_t hash_of(std::string_view bytes, std::uint64_t seed) {
  return hash_bytes_extended(reinterpret_cast<const unsigned char*>(bytes.data()),
                             static_cast<int>(bytes.size()), seed);
}

std::string text_of(std::optional<Datum> value, Oid type) {
  if (!value) return "null";
  const char* text = pg_call([&] {
    Oid output = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type, &output, &is_varlena);
    return OidOutputFunctionCall(output, *value);
  });
  const int length = static_cast<int>(strlen(text));
  const int shown = pg_mbcliplen(text, length, kLongestValue);
  return std::string(text, shown) + (shown < length ? "..." : "");
}

// Takes rows of the relation as rows of the targets' columns.
class Tallier {
 public:
  Tallier(const PlannedTable& table, Relation relation, TupleDesc columns, Encoding encoding)
      : table_(&table),
        from_(relation->rd_att),
        columns_(columns),
        order_(from_, columns),
        finder_(table, relation->rd_id, from_),
        read_(from_->natts),
        row_(columns->natts) {
    const auto target = std::ranges::find(table.targets, relation->rd_id, &Target::relation);
    if (target != table.targets.end()) own_shard_ = target->becomes;
    if (encoding == Encoding::portable) codec_.emplace(columns);
    for (int at = 0, position = 0; at < columns->natts; ++at) {
      const FormData_pg_attribute* column = TupleDescAttr(columns, at);
      if (column->attisdropped) continue;
      if (table.key_columns.empty() ||
          std::ranges::count(table.key_columns, NameStr(column->attname)) != 0) {
        key_.push_back({at, position});
      }
      ++position;
    }
  }

  void add(HeapTuple row, const job::Focus& focus, job::Digest& digest) {
    pg_call([&] { read_.deform(row, from_); });
    for (int at = 0; at < columns_->natts; ++at) {
      const std::optional<int> source = order_.source_of(at);
      row_.set(at, source ? read_.get(*source) : std::nullopt);
    }
    encode();
    std::uint64_t key_hash = 0;
    for (const KeyColumn column : key_) {
      key_hash = hash_of(values_[column.position].bytes,
                         key_hash + static_cast<std::uint64_t>(values_[column.position].kind));
    }
    if (!focus.covers(key_hash)) return;
    const ShardId shard = own_shard_ ? *own_shard_ : destination();
    digest[focus.chunk_of(key_hash)].add(
        {1, hash_of(bytes_, shard.value()), shard, focus.names_keys() ? describe_key() : ""});
  }

 private:
  struct KeyColumn {
    int column;
    // Among those that are not dropped.
    int position;
  };

  void encode() {
    bytes_.clear();
    if (codec_) {
      codec_->write(row_, bytes_);
    } else {
      bytes_ = encode_row(row_, columns_, Encoding::images);
    }
    change::Tuple{bytes_}.decode(values_);
  }

  ShardId destination() const {
    const std::optional<Datum> key = finder_.column() ? read_.get(*finder_.column()) : std::nullopt;
    return table_->targets[pg_call([&] { return finder_.find(key); })].becomes;
  }

  // As the server's own errors quote a key.
  std::string describe_key() const {
    std::string names;
    std::string values;
    for (const KeyColumn key : key_) {
      const FormData_pg_attribute* column = TupleDescAttr(columns_, key.column);
      const char* comma = names.empty() ? "" : ", ";
      names += fmt::format("{}{}", comma, pg_call(quote_identifier, NameStr(column->attname)));
      values += comma + text_of(row_.get(key.column), column->atttypid);
    }
    return fmt::format("({})=({})", names, values);
  }

  const PlannedTable* table_;
  TupleDesc from_;
  TupleDesc columns_;
  ColumnOrder order_;
  TargetFinder finder_;
  std::optional<ShardId> own_shard_;
  std::optional<RowCodec> codec_;
  std::vector<KeyColumn> key_;
  RowValues read_;
  RowValues row_;
  std::string bytes_;
  std::vector<change::Value> values_;
};

}  // namespace

job::Digest digest_blocks(const PlannedTable& table, Relation relation, BlockRange blocks,
                          const job::Focus& focus, Encoding encoding) {
  const ActAs owner(relation_owner(table.table), table.search_path);
  const OpenRelation model(table.targets.front().relation, AccessShareLock);
  Tallier tallier(table, relation, model->rd_att, encoding);
  job::Digest digest;
  BlockScan scan(relation, blocks, GetActiveSnapshot());
  for (const Arena arena;; arena.reset()) {
    const AllocateIn for_row(arena);
    HeapTuple row = pg_call([&] { return scan.next(); });
    if (row == nullptr) break;
    tallier.add(row, focus, digest);
  }
  scan.close();
  return digest;
}

}  // namespace cleave::extension
