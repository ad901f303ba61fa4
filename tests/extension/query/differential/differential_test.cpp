// Generated statements must do on shards what they do on plain tables. grammar.h says how to add to
// them.

#include <gmock/gmock.h>

#include <cstdlib>
#include <iostream>

#include "extension/query/differential/grammar.h"
#include "extension/query/differential/trial.h"
#include "support/process.h"
#include "support/sandbox.h"

namespace cleave::test::differential {
namespace {

using testing::HasSubstr;

constexpr int kScenes = 250;

std::string from_environment(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

std::string heading(std::uint32_t seed, const Verdict& verdict) {
  std::string text = fmt::format("Seed {} differs.\n", seed);
  for (const std::string& difference : verdict.differences) text += difference;
  return text;
}

// Statements that fail or find nothing agree on all sides, whatever cleave does.
void expect_substance(const Counts& counts) {
  std::cout << counts.text();
  EXPECT_LT(counts.failed, counts.statements / 10);
  EXPECT_LT(counts.refusals, counts.statements / 50);
  EXPECT_GT(counts.with_rows, counts.about_rows * 7 / 10);
  EXPECT_GT(counts.about_rows, counts.statements / 3);
}

TEST(Differential, ShardsAnswerAsPlainTablesDo) {
  const Servers servers;
  Counts counts;
  for (const std::uint32_t seed : {1, 7}) {
    const Verdict verdict = run_trial(servers, seed, kScenes, counts);
    EXPECT_TRUE(verdict.differences.empty())
        << heading(seed, verdict) << verdict.script << verdict.logs;
  }
  expect_substance(counts);
  EXPECT_GT(counts.reshapes, 0);
}

// For `make differential`.
TEST(Differential, DISABLED_ForMinutes) {
  const auto first =
      static_cast<std::uint32_t>(std::stoul(from_environment("CLEAVE_DIFFERENTIAL_SEED", "1")));
  const std::chrono::duration<double, std::ratio<60>> minutes(
      std::stod(from_environment("CLEAVE_DIFFERENTIAL_MINUTES", "0")));
  const std::filesystem::path folder =
      from_environment("CLEAVE_DIFFERENTIAL_SCRIPTS", "build/differential");
  const auto end = Clock::now() + minutes;
  std::optional<Servers> servers(std::in_place);
  Counts counts;
  std::vector<std::uint32_t> differing;
  std::uint32_t seed = first;
  do {
    Verdict verdict;
    try {
      verdict = run_trial(*servers, seed, kScenes, counts);
    } catch (const std::exception& error) {
      verdict.differences = {fmt::format("It could not be run: {}\n", error.what())};
    }
    if (!verdict.differences.empty()) {
      differing.push_back(seed);
      std::filesystem::create_directories(folder);
      const std::filesystem::path script = folder / fmt::format("{}.sql", seed);
      write_file(script, verdict.script);
      write_file(folder / fmt::format("{}.log", seed), verdict.logs);
      std::cout << heading(seed, verdict) << "Its script is " << script.string() << "\n\n";
      // One may have crashed.
      servers.emplace();
    }
    ++seed;
  } while (Clock::now() < end);
  std::cout << fmt::format("Seeds {} to {}: {} differ.\n", first, seed - 1, differing.size());
  expect_substance(counts);
  EXPECT_THAT(differing, testing::IsEmpty());
}

TEST(Differential, TheManualListsEveryRefusalThatIsAllowed) {
  const std::string limits = read_file("docs/limits.md");
  for (const Refusal& refusal : allowed_refusals()) {
    EXPECT_THAT(limits, HasSubstr(refusal.documented_as));
  }
}

TEST(Differential, ARowThatOnlyShardsLoseIsFoundAndTheScriptLosesItAgain) {
  const Servers servers;
  Comparison comparison(servers);
  for (const char* table : {"customers", "orders", "events", "kinds", "notes", "log"}) {
    comparison.run(fmt::format("CREATE TABLE {} (id int)", table));
  }
  comparison.run("INSERT INTO orders VALUES (41), (42)");
  EXPECT_THROW(comparison.run(fmt::format("{} DELETE FROM orders WHERE id = 42", kOnShardsOnly)),
               Diverged);
  EXPECT_THAT(comparison.differences(),
              testing::ElementsAre(HasSubstr("orders|(42)"), HasSubstr("orders|(42)")));

  const std::filesystem::path script = new_folder() / "script.sql";
  write_file(script, comparison.script());
  const auto replay = [&](const std::string& shards) {
    const Database database;
    return output_of({"psql", "-X", "-v", "shards=" + shards, "-f", script, database.conninfo()});
  };
  EXPECT_THAT(replay("off"), HasSubstr("(42)"));
  EXPECT_THAT(replay("on"), testing::AllOf(HasSubstr("(41)"), testing::Not(HasSubstr("(42)"))));
}

TEST(Differential, EachPartOfAnAnswerIsCompared) {
  const Database database;
  pq::Connection db = database.connect();
  const TypeNames names = type_names(db);
  const auto differs = [&](const std::string& one, const std::string& other,
                           bool in_order = false) {
    return difference(ask(db, one, names), ask(db, other, names), in_order);
  };
  EXPECT_EQ(differs("VALUES (1), (2)", "VALUES (2), (1)"), "");
  EXPECT_THAT(differs("VALUES (1), (2)", "VALUES (2), (1)", true), HasSubstr("another order"));
  EXPECT_THAT(differs("VALUES (1), (1), (2)", "VALUES (1), (2), (2)"), HasSubstr("1 missing"));
  EXPECT_THAT(differs("VALUES (NULL)", "VALUES ('')"), HasSubstr("1 unexpected"));
  EXPECT_THAT(differs("VALUES (1)", "VALUES (1::bigint)"), HasSubstr("int8"));
  EXPECT_THAT(differs("COPY (SELECT 1) TO STDOUT", "COPY (SELECT 2) TO STDOUT"),
              HasSubstr("missing"));
  EXPECT_THAT(differs("SET jit = off", "RESET jit"), HasSubstr("got RESET"));
  EXPECT_THAT(differs("SELECT 1 / 0", "TABLE missing"), HasSubstr("42P01"));
  EXPECT_EQ(differs("TABLE absent", "TABLE missing"), "");
}

}  // namespace
}  // namespace cleave::test::differential
