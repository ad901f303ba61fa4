// A row's id is the ctid that queries of its table show: its place in the shard, with the shard's
// position in the table folded into the numbers that a heap leaves unused.

#include "extension/catalog/lookup.h"
#include "extension/pg/function.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
}

namespace cleave::extension {
namespace {

constexpr unsigned kPlacesPerBlock = MaxHeapTuplesPerPage + 1;
// The lowest offsets are left out, so that a stored place is never taken for an id.
constexpr unsigned kShardsPerBlock = (UINT16_MAX + 1) / kPlacesPerBlock - 1;

ItemPointerData place_at(BlockNumber block, unsigned offset) {
  ItemPointerData place{};
  ItemPointerSetBlockNumber(&place, block);
  place.ip_posid = static_cast<OffsetNumber>(offset);
  return place;
}

// Offset zero is among them, because that is what a trigger gets for a row on a worker.
bool is_stored_place(const ItemPointerData& value) { return value.ip_posid < kPlacesPerBlock; }

Error not_an_id() {
  return Error(sqlstate::kNotSupported, "this ctid was not read from the distributed table")
      .with_detail("A trigger's OLD and NEW, and a query of one shard, give a place in a shard.")
      .with_hint("Select ctid from the table itself, or find the row by its key.");
}

// Within a shard, ids are in the order of the places.
class Numbering {
 public:
  explicit Numbering(Oid relation) : relation_(relation) {
    const std::optional<Shard> shard = find_shard(relation);
    if (!shard) return;
    const std::vector<Shard> all = shards_of(shard->table);
    const auto position =
        static_cast<unsigned>(std::ranges::find(all, shard->id, &Shard::id) - all.begin());
    blocks_ = (all.size() + kShardsPerBlock - 1) / kShardsPerBlock;
    block_ = position / kShardsPerBlock;
    first_offset_ = (position % kShardsPerBlock + 1) * kPlacesPerBlock;
  }

  ItemPointerData id_of(const ItemPointerData& place) const {
    const std::uint64_t block = ItemPointerGetBlockNumberNoCheck(&place) * blocks_ + block_;
    if (block > MaxBlockNumber) {
      throw Error(sqlstate::kNotSupported, "shard \"{}\" is too large for its rows to have a ctid",
                  relation_name(relation_))
          .with_hint("Split the shard, or find rows by their key.");
    }
    return place_at(block, first_offset_ + place.ip_posid);
  }

  // Empty for the id of another shard's row.
  std::optional<ItemPointerData> place_of(const ItemPointerData& id) const {
    if (is_stored_place(id) && first_offset_ > 0) throw not_an_id();
    const unsigned offset = id.ip_posid - first_offset_;
    if (ItemPointerGetBlockNumberNoCheck(&id) % blocks_ != block_ || offset >= kPlacesPerBlock) {
      return std::nullopt;
    }
    return place_at(block_of(id), offset);
  }

  BlockNumber block_of(const ItemPointerData& id) const {
    return ItemPointerGetBlockNumberNoCheck(&id) / blocks_;
  }

 private:
  Oid relation_;
  // Each block of a shard becomes this many, of which the shard has a share of one.
  std::uint64_t blocks_ = 1;
  unsigned block_ = 0;
  unsigned first_offset_ = 0;
};

// The query's lock keeps the layout as it is.
const Numbering& numbering_in(const Call& call) {
  using Known = std::unordered_map<Oid, Numbering>;
  FmgrInfo* function = call.info()->flinfo;
  if (function->fn_extra == nullptr) function->fn_extra = make_owned_by<Known>(function->fn_mcxt);
  const Oid shard = call.oid(0);
  return static_cast<Known*>(function->fn_extra)->try_emplace(shard, shard).first->second;
}

const ItemPointerData& as_place(Datum value) { return *reinterpret_cast<ItemPointer>(value); }

Datum as_datum(const ItemPointerData& place) {
  return PointerGetDatum(new (pg_call(palloc, sizeof place)) ItemPointerData(place));
}

}  // namespace

CLEAVE_FUNCTION(cleave_row_id) {
  return as_datum(numbering_in(call).id_of(as_place(call.datum(1))));
}

// Outside a trigger, a low offset may be a range's bound that a tool has made up.
CLEAVE_FUNCTION(cleave_compared_id) {
  if (is_stored_place(as_place(call.datum(1))) && DatumGetInt32(pg_trigger_depth(nullptr)) > 0) {
    throw not_an_id();
  }
  return call.datum(1);
}

CLEAVE_FUNCTION(cleave_place_in) {
  const std::optional<ItemPointerData> place = numbering_in(call).place_of(as_place(call.datum(1)));
  return place ? as_datum(*place) : call.return_null();
}

CLEAVE_FUNCTION(cleave_places_in) {
  const Numbering& numbering = numbering_in(call);
  const Datum array = call.datum(1);
  ArrayIterator ids =
      pg_call([&] { return array_create_iterator(DatumGetArrayTypeP(array), 0, nullptr); });
  std::vector<Datum> places;
  Datum id = 0;
  for (bool is_null = false; array_iterate(ids, &id, &is_null);) {
    if (is_null) continue;
    if (const auto place = numbering.place_of(as_place(id))) places.push_back(as_datum(*place));
  }
  return PointerGetDatum(pg_call(construct_array, places.data(), static_cast<int>(places.size()),
                                 TIDOID, sizeof(ItemPointerData), false, TYPALIGN_SHORT));
}

CLEAVE_FUNCTION(cleave_first_place) {
  return as_datum(place_at(numbering_in(call).block_of(as_place(call.datum(1))), 0));
}

CLEAVE_FUNCTION(cleave_last_place) {
  return as_datum(place_at(numbering_in(call).block_of(as_place(call.datum(1))), kPlacesPerBlock));
}

}  // namespace cleave::extension
