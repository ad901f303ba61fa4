#include "extension/query/differential/trial.h"

#include "extension/query/differential/generator.h"
#include "support/requirements.h"

namespace cleave::test::differential {
namespace {

constexpr std::size_t kFewestRows = 12;
constexpr std::size_t kMostRows = 70;

void count(const Answer& answer, Counts& counts) {
  ++counts.statements;
  ++counts.outcomes[answer.failed() ? answer.state : answer.tag.substr(0, answer.tag.find(' '))];
  if (answer.failed()) ++counts.failed;
  if (answer.count) ++counts.about_rows;
  if (answer.count > 0) ++counts.with_rows;
}

void keep_filled(const Tables& tables, Generator& generator) {
  for (const Table& table : tables.all()) {
    if (table.rows.size() < kFewestRows) generator.play("fill", &table);
    if (table.rows.size() > kMostRows) generator.play("trim", &table);
  }
}

}  // namespace

std::string Counts::text() const {
  std::string text = fmt::format(
      "{} statements, of which {} failed on plain tables too and {} were refused as documented.\n"
      "{} of {} queries and writes had rows. {} reshapes.\n",
      statements, failed, refusals, with_rows, about_rows, reshapes);
  for (const auto& [outcome, times] : outcomes) text += fmt::format("{}={} ", outcome, times);
  return text + "\n";
}

Verdict run_trial(const Servers& servers, std::uint32_t seed, int scenes, Counts& counts) {
  Comparison comparison(servers);
  Tables tables;
  bool set_up = false;
  Generator generator(seed, major_version_of(comparison.plain()), tables,
                      [&](const std::string& statement) {
                        const std::optional<Answer> answer = comparison.run(statement);
                        if (set_up && statement.starts_with(kOnShardsOnly)) ++counts.reshapes;
                        if (!answer) return;
                        if (set_up) count(*answer, counts);
                        if (only_read(statement, *answer) || comparison.in_failed_transaction())
                          return;
                        if (!answer->count) tables.read_columns();
                        tables.read_rows();
                      });
  try {
    generator.play("schema");
    tables.attach(comparison.plain());
    keep_filled(tables, generator);
    generator.play("distribute");
    set_up = true;
    for (int scene = 0; scene < scenes; ++scene) {
      generator.play("scene");
      keep_filled(tables, generator);
    }
    comparison.compare_tables();
  } catch (const Diverged&) {
    // The comparison has recorded why.
  }
  counts.refusals += comparison.refusals();
  if (comparison.differences().empty()) return {};
  return {
      comparison.differences(),
      fmt::format("-- Seed {}. Run it with psql -v shards=off in a new database, and with\n"
                  "-- -v shards=on in one that has cleave and, for remote shards, two workers.\n{}",
                  seed, comparison.script()),
      comparison.logs()};
}

}  // namespace cleave::test::differential
