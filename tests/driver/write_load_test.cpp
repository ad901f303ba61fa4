// The demo and the benchmark rest on this record, so it must notice each kind of damage.

#include "support/write_load.h"

#include "support/database.h"

namespace cleave::test {
namespace {

using WriteRecord = DatabaseTest;

TEST_F(WriteRecord, NoticesALostADoubledAndAnAlteredRow) {
  create_orders(db, 101);
  WriteLoad load(database.address(), {.rows = 101, .writes_per_second = 5000});
  load.wait_for_writes(300);
  EXPECT_EQ(load.stop().first_failure, "");
  EXPECT_EQ(load.wrong_rows(db), 0);

  db.execute(sql("ALTER TABLE orders DROP CONSTRAINT orders_pkey"));
  const auto ids = db.values<int>(sql("SELECT id FROM orders LIMIT 4"));
  db.execute(sql("DELETE FROM orders WHERE id = {}", ids.at(0)));
  EXPECT_EQ(load.wrong_rows(db), 1);
  db.execute(sql("INSERT INTO orders SELECT * FROM orders WHERE id = {}", ids.at(1)));
  EXPECT_EQ(load.wrong_rows(db), 2);
  db.execute(sql("UPDATE orders SET amount = amount - 1 WHERE id = {}", ids.at(2)));
  EXPECT_EQ(load.wrong_rows(db), 3);
  db.execute(sql("UPDATE orders SET note = NULL WHERE id = {}", ids.at(3)));
  EXPECT_EQ(load.wrong_rows(db), 4);
}

TEST_F(WriteRecord, CountsAWriteThatMissesItsRowAsFailed) {
  create_orders(db, 100);
  db.execute(sql("TRUNCATE orders"));
  WriteLoad load(database.address(), {.rows = 100});
  load.wait_for_writes(50);
  EXPECT_GT(load.stop().failures, 0);
}

}  // namespace
}  // namespace cleave::test
