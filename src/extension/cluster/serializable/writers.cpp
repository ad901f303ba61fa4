#include "extension/cluster/serializable/writers.h"

#include <bitset>

#include "extension/pg/shared.h"
#include "extension/pg/transaction.h"

extern "C" {
#include "access/transam.h"
#include "access/xact.h"
#include "common/hashfn.h"
}

namespace cleave::extension {
namespace {

constexpr std::uint64_t kRecords = 32768;

// A Bloom filter.
template <std::size_t kBits>
class Marks {
 public:
  void add(std::uint64_t mark) {
    for (const unsigned shift : kShifts) bits_[(mark >> shift) % kBits] = true;
  }
  bool may_have(std::uint64_t mark) const {
    return std::ranges::all_of(kShifts,
                               [&](unsigned shift) { return bits_[(mark >> shift) % kBits]; });
  }

 private:
  static constexpr std::array kShifts{0U, 21U, 42U};

  std::bitset<kBits> bits_;
};

// A transaction's place follows from its id, and a later one takes it over. So nothing needs to be
// cleaned up, and a reader can tell a transaction that wrote nothing from one that is forgotten.
struct Writer {
  std::uint64_t id = 0;
  // Apart, so that a load with many keys does not seem to write other tables.
  Marks<192> tables;
  Marks<768> keys;
};

Shared<Writer> writers("cleave serializable writers", []() -> std::size_t { return kRecords; });

Writer& place_of(std::uint64_t id) { return writers.all()[id % kRecords]; }

std::uint64_t mark_of(Oid table, std::optional<RowHash> key = std::nullopt) {
  const std::array<std::uint64_t, 3> parts{MyDatabaseId, table,
                                           key ? static_cast<std::uint64_t>(*key) : 0};
  return hash_bytes_extended(reinterpret_cast<const unsigned char*>(parts.data()), sizeof parts,
                             key ? 1 : 0);
}

// Of the ids from the snapshot's xmax on, those below this have been given as forgotten.
struct Forgotten {
  std::uint64_t given_below = 0;
};

}  // namespace

void record_writer(const KeyRows& rows) {
  const std::uint64_t id = pg_call(GetTopFullTransactionId).value;
  const std::uint64_t table = mark_of(rows.table);
  const std::uint64_t key = mark_of(rows.table, rows.key);
  const Locked locked(writers);
  Writer& writer = place_of(id);
  if (writer.id > id) return;
  if (writer.id < id) writer = {id, {}, {}};
  writer.tables.add(table);
  writer.keys.add(key);
}

void for_each_unseen_writer(const KeyRows& rows, Snapshot snapshot,
                            const std::function<void(TransactionId)>& visit) {
  const std::uint64_t next = pg_call(ReadNextFullTransactionId).value;
  const auto widened = [&](TransactionId id) {
    return next - (static_cast<TransactionId>(next) - id);
  };
  const auto give = [&](std::uint64_t id) {
    check_for_interrupts();
    if (TransactionIdIsNormal(static_cast<TransactionId>(id)))
      visit(static_cast<TransactionId>(id));
  };

  // This bounds the search that each read makes, however old its snapshot is.
  std::uint64_t& first = Transaction::part<Forgotten>().given_below;
  for (first = std::max(first, widened(snapshot->xmax)); first + kRecords < next; ++first) {
    give(first);
  }

  const std::uint64_t table = mark_of(rows.table);
  const std::uint64_t key = mark_of(rows.table, rows.key);
  std::vector<std::uint64_t> found;
  const auto look_at = [&](std::uint64_t id) {
    const Writer& writer = place_of(id);
    if (writer.id > id ||
        (writer.id == id && writer.tables.may_have(table) &&
         (!rows.key || writer.keys.may_have(key) || writer.keys.may_have(table)))) {
      found.push_back(id);
    }
  };
  {
    const Locked locked(writers, LW_SHARED);
    for (const TransactionId id : std::span(snapshot->xip, snapshot->xcnt)) look_at(widened(id));
    for (std::uint64_t id = first; id < next; ++id) look_at(id);
  }
  std::ranges::for_each(found, give);
}

}  // namespace cleave::extension
