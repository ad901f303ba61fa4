#include "support/write_load.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <random>

#include "support/results.h"
#include "support/wait.h"

namespace cleave::test {
namespace {

constexpr std::int64_t kFirstAmount = 100;

// Only the amount ever changes. The other columns follow from the id.
Sql fixed_columns() { return sql("id * 7919 % 50000, md5(id::text)"); }

Sql insert_orders(std::int64_t first, std::int64_t last) {
  return sql(
      "INSERT INTO orders (id, customer, note, amount) "
      "SELECT id, {}, {} FROM generate_series({}::bigint, {}) id",
      fixed_columns(), kFirstAmount, first, last);
}

}  // namespace

void create_orders(Session& session, std::int64_t rows) {
  session.execute(sql("CREATE TABLE orders (id bigint, customer int, amount bigint, note text)"));
  session.execute(insert_orders(0, rows - 1));
  session.execute(
      sql("ALTER TABLE orders ADD PRIMARY KEY (id); CREATE INDEX ON orders (customer)"));
  session.execute(sql("VACUUM ANALYZE orders"));
}

// Owns the ids that leave `number` when divided by the count of writers.
class WriteLoad::Writer {
 public:
  Writer(const pq::Address& address, const LoadOptions& options, int number)
      : connection_(address),
        options_(options),
        number_(number),
        random_(options.seed + number),
        amounts_((options.rows - number + options.writers - 1) / options.writers, kFirstAmount) {}

  void run(const std::stop_token& stop) {
    const Duration period =
        Duration{std::chrono::seconds{options_.writers}} / options_.writes_per_second;
    for (Deadline due = Clock::now(); !stop.stop_requested();
         due = std::max(due + period, Clock::now())) {
      std::this_thread::sleep_until(due);
      const Deadline began = Clock::now();
      try {
        write();
      } catch (const Error& error) {
        if (report_.failures++ == 0) report_.first_failure = error.message();
      }
      report_.longest = std::max(report_.longest, Clock::now() - began);
      ++attempts_;
    }
  }

  std::int64_t attempts() const { return attempts_; }
  const LoadReport& report() const { return report_; }

  std::int64_t rows() const {
    return std::count_if(amounts_.begin(), amounts_.end(),
                         [](auto amount) { return amount.has_value(); });
  }

  std::optional<std::int64_t> amount_of(std::int64_t id) const {
    const std::size_t slot = id / options_.writers;
    return slot < amounts_.size() ? amounts_[slot] : std::nullopt;
  }

 private:
  // Three in ten insert, six update and one deletes.
  void write() {
    const std::uint64_t choice = random_() % 10;
    const std::size_t slot = choice < 3 || amounts_.empty() ? amounts_.size() : pick_slot();
    if (slot == amounts_.size()) amounts_.emplace_back();
    const std::int64_t id = static_cast<std::int64_t>(slot) * options_.writers + number_;
    std::optional<std::int64_t>& amount = amounts_[slot];

    if (!amount) {
      expect(insert_orders(id, id), kFirstAmount);
      amount = kFirstAmount;
      ++report_.inserts;
    } else if (choice < 9) {
      // An increment, so that a later update cannot cover up a lost one.
      expect(sql("UPDATE orders SET amount = amount + 1 WHERE id = {}", id), *amount + 1);
      ++*amount;
      ++report_.updates;
    } else {
      expect(sql("DELETE FROM orders WHERE id = {}", id), *amount);
      amount.reset();
      ++report_.deletes;
    }
  }

  // Half the picks are among the newest rows, so that one row often changes several times in a row.
  std::size_t pick_slot() {
    const std::size_t range =
        random_() % 2 == 0 ? amounts_.size() : std::min<std::size_t>(amounts_.size(), 20);
    return amounts_.size() - 1 - random_() % range;
  }

  void expect(const Sql& statement, std::int64_t amount) {
    const std::string found = text_of(connection_, sql("{} RETURNING amount", statement));
    if (found != std::to_string(amount)) {
      throw Error(sqlstate::kDataCorrupted, "{} returned \"{}\" instead of {}", statement.text(),
                  found, amount);
    }
  }

  pq::Connection connection_;
  LoadOptions options_;
  int number_;
  std::mt19937_64 random_;
  // By id divided by the count of writers. Empty for a deleted row.
  std::vector<std::optional<std::int64_t>> amounts_;
  LoadReport report_;
  std::atomic<std::int64_t> attempts_ = 0;
};

WriteLoad::WriteLoad(const pq::Address& address, const LoadOptions& options) {
  for (int number = 0; number < options.writers; ++number) {
    writers_.push_back(std::make_unique<Writer>(address, options, number));
  }
  for (const auto& writer : writers_) {
    threads_.emplace_back([&own = *writer](const std::stop_token& stop) { own.run(stop); });
  }
}

WriteLoad::~WriteLoad() = default;

void WriteLoad::wait_for_writes(std::int64_t count) const {
  const std::int64_t goal = attempts() + count;
  wait_until("the writers go on", [&] { return attempts() >= goal; });
}

LoadReport WriteLoad::stop() {
  for (std::jthread& thread : threads_) thread.request_stop();
  threads_.clear();
  LoadReport total;
  for (const auto& writer : writers_) {
    const LoadReport& own = writer->report();
    total.inserts += own.inserts;
    total.updates += own.updates;
    total.deletes += own.deletes;
    total.failures += own.failures;
    total.longest = std::max(total.longest, own.longest);
    if (total.first_failure.empty()) total.first_failure = own.first_failure;
  }
  return total;
}

std::int64_t WriteLoad::wrong_rows(Session& session) const {
  std::int64_t missing = 0;
  for (const auto& writer : writers_) missing += writer->rows();

  // Sorted by an expression, so that the rows come from the table and not through an index.
  session.execute(sql(
      "BEGIN; DECLARE all_orders CURSOR FOR "
      "SELECT id, amount, (customer, note) IS NOT DISTINCT FROM ({}) FROM orders ORDER BY id + 0",
      fixed_columns()));
  std::int64_t wrong = 0;
  std::optional<std::int64_t> previous;
  for (Rows rows; !(rows = session.query(sql("FETCH 10000 FROM all_orders"))).empty();) {
    for (const Row& row : rows) {
      const auto id = row.get<std::int64_t>(0);
      const auto amount = writers_[id % writers_.size()]->amount_of(id);
      const bool expected = amount && id != previous;
      if (expected) --missing;
      if (!expected || amount != row.maybe<std::int64_t>(1) || !row.get<bool>(2)) ++wrong;
      previous = id;
    }
  }
  session.execute(sql("COMMIT"));
  return wrong + missing;
}

std::int64_t WriteLoad::attempts() const {
  std::int64_t total = 0;
  for (const auto& writer : writers_) total += writer->attempts();
  return total;
}

}  // namespace cleave::test
