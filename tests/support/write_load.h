#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "core/base/clock.h"
#include "core/pq/connection.h"

namespace cleave::test {

// Creates orders (id, customer, amount, note), with ids from 0, a primary key and one more index.
void create_orders(Session& session, std::int64_t rows);

struct LoadOptions {
  // As given to create_orders.
  std::int64_t rows;
  int writers = 4;
  // Of all writers together. A writer that was held up does not make up for it.
  int writes_per_second = 1000;
  std::uint32_t seed = 1;
};

struct LoadReport {
  std::int64_t inserts = 0;
  std::int64_t updates = 0;
  std::int64_t deletes = 0;
  // Writes that raised an error, or did not find the row as the writer had left it.
  std::int64_t failures = 0;
  std::string first_failure;
  Duration longest{};

  std::int64_t writes() const { return inserts + updates + deletes; }
};

// Inserts, updates and deletes single rows of orders, from construction until stop(). Each writer
// has ids of its own and remembers what it wrote, so the record does not depend on the server.
class WriteLoad {
 public:
  WriteLoad(const pq::Address& address, const LoadOptions& options);
  WriteLoad(const WriteLoad&) = delete;
  WriteLoad& operator=(const WriteLoad&) = delete;
  ~WriteLoad();

  // Returns once that many more writes have been tried.
  void wait_for_writes(std::int64_t count) const;
  LoadReport stop();

  // After stop(): how many rows the session's orders lacks, has too many, or has with other values.
  std::int64_t wrong_rows(Session& session) const;

 private:
  class Writer;

  std::int64_t attempts() const;

  std::vector<std::unique_ptr<Writer>> writers_;
  std::vector<std::jthread> threads_;
};

}  // namespace cleave::test
