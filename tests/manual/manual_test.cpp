#include "support/database.h"
#include "support/process.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

void expect_success(const Command& command) {
  const Outcome outcome = Program(command).finish();
  EXPECT_EQ(outcome.status, 0) << outcome.errors;
}

using Manual = DatabaseTest;

TEST_F(Manual, TheTutorialRunsAsShown) {
  expect_success({"python3", "tests/manual/run_page.py", "docs/tutorial.md", new_folder()});
}

TEST_F(Manual, TheReadmeRunsAsShown) {
  db.execute(sql("DROP EXTENSION cleave; CREATE TABLE orders AS SELECT generate_series(1, 99) id"));
  const pq::Address address = database.address();
  expect_success({"env", "PGHOST=" + address.at("host"), "PGPORT=" + address.at("port"),
                  "PGUSER=" + address.at("user"), "PGDATABASE=" + address.at("dbname"), "python3",
                  "tests/manual/run_page.py", "README.md", new_folder()});
}

TEST_F(Manual, NamesWhatTheProductHas) {
  expect_success({"python3", "tests/manual/check_names.py", database.conninfo()});
}

TEST_F(Manual, HasNoBrokenLink) { expect_success({"python3", "tests/manual/check_links.py"}); }

}  // namespace
}  // namespace cleave::test
