#include "extension/cluster/snapshot/ledger.h"

#include "core/base/prepared_name.h"
#include "extension/cluster/snapshot/keeper.h"
#include "extension/pg/process/background.h"
#include "extension/pg/shared.h"
#include "extension/pg/spi.h"

extern "C" {
#include "access/twophase.h"
#include "access/xact.h"
#include "access/xlogrecovery.h"
#include "catalog/pg_database.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
}

namespace cleave::extension {
namespace {

using remote::Moment;
using remote::Sender;

constexpr std::uint64_t kUnknown = UINT64_MAX;
// How long a silent coordinator holds VACUUM back, without and with a connection.
constexpr std::chrono::seconds kPatienceAlone{30};
constexpr std::chrono::minutes kPatienceConnected{10};

// Two ways for a moment to show that it sees certain transactions.
struct Floor {
  std::uint64_t xmin = 0;
  std::uint64_t xmax = 0;

  bool admits(const Moment& moment) const { return moment.xmin >= xmin || moment.xmax > xmax; }
};

// One database's.
struct Book {
  Oid database = InvalidOid;
  std::uint64_t incarnation = 0;
  TimestampTz incarnation_since = 0;
  Deadline last_word;
  std::uint64_t horizon = 0;
  std::uint64_t highest_transaction = 0;

  // Its closed entries, and the latest one's sums.
  JournalPosition first = 0;
  JournalPosition last = 0;
  std::uint64_t ended_before = 0;
  std::uint64_t highest_followed = 0;

  // What went because the horizon had passed it. Only a standby's snapshot can be older.
  Floor forgotten;
  std::uint64_t highest_followed_by_forgotten = 0;
  // What went for another reason, and when. The coordinator's next word completes the floor.
  Floor lost{kUnknown, kUnknown};
  Deadline whole_since;
};

struct Ledger {
  Deadline whole_since = Clock::now();
  bool has_left_recovery = false;
  std::uint64_t last_place = 0;
  std::size_t books = 0;
  std::size_t open = 0;
};

// Its lock covers the other two, the journal and the keeper's xmin.
const Shared<Ledger> ledger{"cleave ledger"};
const Shared<Book> all_books{"cleave books", []() -> std::size_t { return MaxBackends; }};
// A backend's next transaction closes its last. Some backends have gone, and wait for a tidying.
const Shared<LedgerEntry> open_entries{"cleave open entries", []() -> std::size_t {
                                         return 1024 + 4 * (MaxBackends + max_prepared_xacts);
                                       }};

std::span<Book> books() { return all_books.all().first(ledger->books); }
std::span<LedgerEntry> open() { return open_entries.all().first(ledger->open); }

Book* find_book(Oid database) {
  const auto found = std::ranges::find(books(), database, &Book::database);
  return found != books().end() ? &*found : nullptr;
}

// The predicate may change the entries that stay.
template <class Predicate>
void remove_open(const Predicate& goes) {
  for (std::size_t at = 0; at < ledger->open;) {
    LedgerEntry& entry = open_entries.all()[at];
    if (goes(entry)) {
      entry = open_entries.all()[--ledger->open];
    } else {
      ++at;
    }
  }
}

TransactionId older(TransactionId one, TransactionId other) {
  if (!TransactionIdIsValid(one)) return other;
  return TransactionIdIsValid(other) && TransactionIdPrecedes(other, one) ? other : one;
}

bool has_entries(const Book& book) {
  return book.last >= std::max(book.first, journal_start()) ||
         std::ranges::count(open(), book.database, &LedgerEntry::database) != 0;
}

// From now on every snapshot that is admitted sees what has committed so far.
void lose_entries(Book& book) {
  remove_open([&](const LedgerEntry& entry) {
    return entry.database == book.database &&
           (!TransactionIdIsValid(entry.local) || !pg_call(TransactionIdIsInProgress, entry.local));
  });
  book.first = journal_end();
  book.lost = {std::max(book.lost.xmin, book.highest_transaction + 1), kUnknown};
  book.whole_since = Clock::now();
}

// Stops at the first entry that is needed, and after one file. Returns whether it might go on.
bool forget_entries(JournalFile* file) {
  JournalPosition at = journal_start();
  TransactionId oldest = InvalidTransactionId;
  bool more = false;
  for (; at < journal_end(); ++at) {
    const LedgerEntry* entry = entry_in_memory(at);
    if (entry == nullptr && (file == nullptr || (entry = file->find(at)) == nullptr)) return false;
    Book* book = find_book(entry->database);
    const bool is_own = book != nullptr && at >= book->first;
    more = file != nullptr && at - journal_start() == 4096;
    if (more || (is_own && entry->transaction >= book->horizon)) {
      oldest = entry->local_xmin;
      break;
    }
    if (!is_own) continue;
    book->forgotten = {std::max(book->forgotten.xmin, entry->transaction + 1), entry->ended_before};
    book->highest_followed_by_forgotten = entry->highest_followed;
  }
  drop_journal_before(at);
  for (const LedgerEntry& entry : open()) oldest = older(oldest, entry.local);
  keep_from(oldest);
  return more;
}

void lose_everything() {
  for (Book& book : books()) {
    if (has_entries(book)) lose_entries(book);
  }
  drop_journal_before(journal_end());
  forget_entries(nullptr);
}

void add_open(const LedgerEntry& entry) {
  if (ledger->open == open_entries.all().size()) lose_everything();
  open_entries.all()[ledger->open++] = entry;
}

// The entries of transactions that were prepared before this server started.
std::vector<LedgerEntry> prepared_entries() {
  std::vector<LedgerEntry> entries;
  for (const Row& row : catalog_session().query(sql(
           "SELECT gid, transaction FROM pg_prepared_xacts WHERE database = current_database()"))) {
    if (const auto name = PreparedName::parse(row.get<std::string>(0))) {
      entries.push_back({.transaction = name->transaction(),
                         .database = MyDatabaseId,
                         .local = row.get<TransactionId>(1),
                         .two_phase = true,
                         .has_subtransactions = true});
    }
  }
  return entries;
}

void remove_book(Book& book) {
  remove_open([&](const LedgerEntry& entry) { return entry.database == book.database; });
  book = books().back();
  --ledger->books;
}

Book& open_book(const std::vector<LedgerEntry>& prepared) {
  if (ledger->books == all_books.all().size()) {
    remove_book(*std::ranges::min_element(books(), {}, &Book::last_word));
    ledger->whole_since = Clock::now();
  }
  Book& book = all_books.all()[ledger->books++] = {};
  book.database = MyDatabaseId;
  book.first = journal_end();
  book.last_word = Clock::now();
  book.whole_since = ledger->whole_since;
  for (const LedgerEntry& entry : prepared) {
    add_open(entry);
    keep_from(older(oldest_kept(), entry.local));
  }
  return book;
}

Error superseded() {
  return Error(sqlstate::kConnectionFailure,
               "the coordinator has been started again since this connection was made");
}

// A crash makes the coordinator give some ids out again. All of its new snapshots see the old ones.
void change_incarnation(Book& book, std::uint64_t incarnation) {
  if (book.incarnation != 0) {
    if (MyStartTimestamp < book.incarnation_since) throw superseded();
    const Deadline whole_since = book.whole_since;
    lose_entries(book);
    for (LedgerEntry& entry : open()) {
      if (entry.database == book.database) entry.transaction = 0;
    }
    book = {.database = book.database,
            .last_word = Clock::now(),
            .first = book.first,
            .forgotten = {},
            .whole_since = whole_since};
  }
  book.incarnation = incarnation;
  book.incarnation_since = GetCurrentTimestamp();
}

// Gives a place to each entry that has committed, and drops those that have aborted. Without a
// snapshot, it asks about each.
void settle(Book& book, Snapshot local) {
  remove_open([&](LedgerEntry& entry) {
    if (entry.database != book.database || entry.place != 0) return false;
    if (TransactionIdIsValid(entry.local)) {
      const bool runs = local != nullptr ? pg_call(XidInMVCCSnapshot, entry.local, local)
                                         : pg_call(TransactionIdIsInProgress, entry.local);
      if (runs || entry.local == GetTopTransactionIdIfAny()) return false;
      if (!pg_call(TransactionIdDidCommit, entry.local)) return true;
    }
    entry.place = ++ledger->last_place;
    entry.local_xmax = local != nullptr ? local->xmax : ReadNextTransactionId();
    return false;
  });
}

void close_entries(Book& book, const Sender& sender, const std::optional<Moment>& moment,
                   Snapshot local) {
  TransactionId oldest = local->xmin;
  for (const LedgerEntry& entry : open()) oldest = older(oldest, entry.local);
  bool has_room = true;
  remove_open([&](LedgerEntry& entry) {
    if (entry.database != book.database || entry.place == 0 || !has_room) return false;
    const bool was_own = entry.backend == MyProcPid && entry.transaction != sender.transaction;
    if (!was_own && !(moment && moment->sees(entry.transaction))) return false;
    entry.local_xmin = oldest;
    entry.local_xmax =
        TransactionIdFollows(local->xmax, entry.local_xmax) ? local->xmax : entry.local_xmax;
    entry.ended_before = book.ended_before = std::max(book.ended_before, sender.next_transaction);
    entry.highest_followed = book.highest_followed = std::max(book.highest_followed, entry.follows);
    entry.previous = book.last;
    const std::optional<JournalPosition> position = append_to_journal(entry);
    book.last = position.value_or(book.last);
    return has_room = position.has_value();
  });
  if (!has_room) lose_everything();
}

void note_deed(Book& book, std::uint64_t transaction, Deed deed) {
  LedgerEntry entry{.transaction = transaction,
                    .follows = ledger->last_place,
                    .database = book.database,
                    .backend = MyProcPid};
  if (deed != Deed::locks) {
    TransactionId* children = nullptr;
    entry.local = GetTopTransactionIdIfAny();
    entry.two_phase = deed == Deed::prepares && TransactionIdIsValid(entry.local);
    entry.has_subtransactions = xactGetCommittedChildren(&children) > 0;
  }
  remove_open([&](const LedgerEntry& earlier) {
    return earlier.backend == MyProcPid && earlier.transaction == transaction &&
           earlier.database == book.database && !TransactionIdIsValid(earlier.local);
  });
  add_open(entry);
  keep_from(older(oldest_kept(), entry.local));
  book.highest_transaction = std::max(book.highest_transaction, transaction);
}

Error too_old(const Moment& moment) {
  return Error(sqlstate::kSerializationFailure,
               "could not serialize access, because a worker no longer keeps the snapshot")
      .with_detail(
          "The worker has restarted, or has not heard from the coordinator for a long time{}.",
          moment.of_standby ? ", or the standby's snapshot is too old" : "")
      .with_hint("Retry the transaction{}.",
                 moment.of_standby ? ", or set hot_standby_feedback = on" : "");
}

const Book& book_that_serves(const Moment& moment) {
  const Book* book = find_book(MyDatabaseId);
  if (book == nullptr || !keeper_runs()) throw too_old(moment);
  const bool is_later = book->lost.admits(moment) || moment.taken_after > book->whole_since;
  if (!is_later || (moment.of_standby && !book->forgotten.admits(moment))) throw too_old(moment);
  return *book;
}

void keep() {
  connect_process(std::nullopt);
  note_end_of_recovery();
  {
    const Locked locked(ledger);
    if (keeper_runs()) return;
    become_keeper();
    before_shmem_exit(
        [](int, Datum) {
          LWLockReleaseAll();
          const Locked at_exit(ledger);
          stop_keeping();
        },
        0);
    // Nobody has kept the rows of these since the last keeper ended.
    for (const LedgerEntry& entry : open()) keep_from(older(oldest_kept(), entry.local));
    lose_everything();
  }
  for (JournalFile file;; latch_waiter().sleep_until(after(std::chrono::seconds{1}))) {
    const Locked locked(ledger);
    for (Book& book : books()) {
      const Duration silence = Clock::now() - book.last_word;
      if (has_entries(book) && silence > kPatienceAlone &&
          (silence > kPatienceConnected || CountDBBackends(book.database) == 0)) {
        lose_entries(book);
      }
    }
    forget_entries(&file);
  }
}

}  // namespace

// A promoted standby has none of the entries that its primary had.
void note_end_of_recovery() {
  const Locked locked(ledger);
  if (!std::exchange(ledger->has_left_recovery, true) && PromoteIsTriggered()) {
    ledger->whole_since = Clock::now();
  }
}

void hear_from(const Sender& sender) {
  bool has_book = false;
  {
    const Locked locked(ledger, LW_SHARED);
    const Book* book = find_book(MyDatabaseId);
    has_book = book != nullptr;
    if (has_book && keeper_runs() &&
        (sender.is_standby() ||
         (book->incarnation == sender.incarnation && book->lost.xmax != kUnknown))) {
      return;
    }
  }
  start_keeper();
  const std::vector<LedgerEntry> prepared = prepared_entries();
  const Locked locked(ledger);
  Book* book = find_book(MyDatabaseId);
  if (book == nullptr) book = &open_book(prepared);
  if (sender.is_standby()) return;
  if (book->incarnation != sender.incarnation) change_incarnation(*book, sender.incarnation);
  if (book->lost.xmax != kUnknown) return;
  const std::uint64_t next = std::max(sender.next_transaction, book->highest_transaction + 1);
  book->lost = {std::min(book->lost.xmin, next), next};
}

std::uint64_t post_to_ledger(const Sender& sender, const std::optional<Moment>& moment, Deed deed) {
  Snapshot local = pg_call(GetLatestSnapshot);
  const Locked locked(ledger);
  Book* book = find_book(MyDatabaseId);
  if (book == nullptr || book->incarnation != sender.incarnation) throw superseded();
  settle(*book, local);
  close_entries(*book, sender, moment, local);
  if (deed != Deed::none) note_deed(*book, sender.transaction, deed);
  book->last_word = Clock::now();
  if (sender.horizon > book->horizon) {
    book->horizon = sender.horizon;
    forget_entries(nullptr);
  }
  return ledger->last_place;
}

std::uint64_t last_place_at_abort() {
  const Locked locked(ledger);
  if (Book* book = find_book(MyDatabaseId); book != nullptr) settle(*book, nullptr);
  return ledger->last_place;
}

void tidy_ledger(const remote::Header& word) {
  post_to_ledger(word.sender, word.moment, Deed::none);
  JournalFile file;
  for (bool more = true; more; check_for_interrupts()) {
    const Locked locked(ledger);
    more = forget_entries(&file);
  }
}

Excerpt::Excerpt(const Moment& moment) : moment_(&moment) {
  const Locked locked(ledger, LW_SHARED);
  const Book& book = book_that_serves(moment);
  for (const LedgerEntry& entry : extension::open()) {
    if (entry.database == MyDatabaseId) entries_.push_back(entry);
  }
  open_ = entries_.size();
  first_ = std::max(book.first, journal_start());
  followed_earlier_ = book.highest_followed_by_forgotten;
  for (JournalPosition at = book.last; at >= first_;) {
    const LedgerEntry* entry = entry_in_memory(at);
    if (entry == nullptr) {
      in_files_ = at;
      break;
    }
    if (entry->ended_before < moment.xmax) {
      followed_earlier_ = entry->highest_followed;
      break;
    }
    at = entries_.emplace_back(*entry).previous;
  }
  if (!empty())
    MyProc->xmin = TransactionXmin = older(TransactionXmin, older(MyProc->xmin, oldest_kept()));
}

std::uint64_t Excerpt::visit(const std::function<void(const LedgerEntry&)>& each) const {
  for (const LedgerEntry& entry : entries_) each(entry);
  JournalFile file;
  for (JournalPosition at = in_files_; at >= first_; check_for_interrupts()) {
    const LedgerEntry* entry = file.find(at);
    if (entry == nullptr) {
      // An older snapshot may just have ended, and taken with it the entries that this one sees.
      const Locked locked(ledger, LW_SHARED);
      if (at >= journal_start()) throw too_old(*moment_);
      return book_that_serves(*moment_).highest_followed_by_forgotten;
    }
    if (entry->ended_before < moment_->xmax) return entry->highest_followed;
    each(*entry);
    at = entry->previous;
  }
  return followed_earlier_;
}

void forget_dropped_database(const ObjectEvent& event) {
  if (event.type != OAT_DROP || event.catalog != DatabaseRelationId) return;
  pg_entry([&] {
    const Locked locked(ledger);
    // The statement may yet fail, so the book stays.
    if (Book* book = find_book(event.id); book != nullptr) {
      lose_entries(*book);
      forget_entries(nullptr);
    }
  });
}

}  // namespace cleave::extension

extern "C" PGDLLEXPORT void cleave_keep(Datum /*unused*/) {
  cleave::extension::pg_entry(cleave::extension::keep);
}
