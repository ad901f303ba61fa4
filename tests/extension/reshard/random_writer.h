#pragma once

#include <random>
#include <shared_mutex>
#include <string>

#include "core/pq/connection.h"

namespace cleave::test {

// Makes random changes, each to a table of schema `live` and to its twin in schema `plain`, in one
// transaction. A writer keeps to tenants of its own, so none of its statements has cause to fail.
class RandomWriter {
 public:
  static constexpr int kWriters = 2;

  // accounts and entries have keys and a foreign key between them; events has neither.
  static void create_tables(Session& session, const std::string& schema);

  // A transaction holds `truncation` shared, or alone if it truncates: otherwise writers would
  // deadlock with each other.
  RandomWriter(const pq::Address& address, int number, unsigned seed,
               std::shared_mutex& truncation);

  // Throws if a statement fails, or gives other rows than on the twin.
  void write_transaction();

 private:
  int below(int limit);
  int own_tenant();
  Sql body();
  Sql change();
  void on_both(const Sql& statement);

  pq::Connection connection_;
  int number_;
  std::mt19937 random_;
  std::shared_mutex* truncation_;
};

}  // namespace cleave::test
