#include "extension/query/differential/comparison.h"

#include <libpq-fe.h>

#include <algorithm>
#include <span>

#include "extension/query/differential/grammar.h"

namespace cleave::test::differential {
namespace {

constexpr const char* kDatabase = "differential";

constexpr const char* kContents =
    "SELECT 'customers', t::text FROM customers t UNION ALL SELECT 'orders', t::text FROM orders t"
    " UNION ALL SELECT 'events', t::text FROM events t UNION ALL SELECT 'kinds', t::text FROM "
    "kinds t"
    " UNION ALL SELECT 'notes', t::text FROM notes t";

constexpr const char* kLog = "DELETE FROM log RETURNING *";

constexpr const char* kDefinitions = R"(WITH t AS (
  SELECT oid, relname, relowner FROM pg_class
  WHERE oid = ANY ('{customers,orders,events,kinds,notes}'::regclass[]))
SELECT relname, relowner::regrole::text FROM t
UNION ALL SELECT relname, concat_ws(' ', attname, format_type(atttypid, atttypmod),
    attcollation::regcollation, attnotnull, attgenerated, attstorage, pg_get_expr(adbin, adrelid))
  FROM t JOIN pg_attribute ON attrelid = t.oid AND attnum > 0 AND NOT attisdropped
  LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
UNION ALL SELECT relname, conname || ' ' || pg_get_constraintdef(c.oid)
  FROM t JOIN pg_constraint c ON conrelid = t.oid AND conparentid = 0
UNION ALL SELECT relname, replace(pg_get_indexdef(indexrelid), ' ONLY ', ' ')
  FROM t JOIN pg_index ON indrelid = t.oid AND indisvalid)";

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool is_allowed_refusal(const Answer& answer) {
  return answer.state == sqlstate::kNotSupported.text() &&
         std::ranges::any_of(allowed_refusals(), [&](const Refusal& refusal) {
           return answer.message.starts_with(refusal.message);
         });
}

}  // namespace

const std::vector<Refusal>& allowed_refusals() {
  static const std::vector<Refusal> kRefusals = {
      {"cannot drop a column of", "a `USING` that reads the whole row, in one statement with"},
  };
  return kRefusals;
}

bool only_read(const std::string& statement, const Answer& answer) {
  return (answer.tag.starts_with("SELECT") || statement.ends_with("TO STDOUT")) &&
         !contains(statement, "RETURNING") && !statement.starts_with("CREATE");
}

Comparison::Scratch::Scratch(const Server& server) : server_(server) {
  server_.connect().execute(sql("CREATE DATABASE {} STRATEGY file_copy", Identifier{kDatabase}));
}

Comparison::Scratch::~Scratch() {
  try {
    pq::Connection admin = server_.connect();
    admin.execute(sql("DROP DATABASE {} (FORCE)", Identifier{kDatabase}));
    drop_roles(admin);
  } catch (const Error& error) {
    ADD_FAILURE() << "could not clean up: " << error.what();
  }
}

pq::Connection Comparison::Scratch::connect() const { return server_.connect(kDatabase); }

Comparison::Comparison(const Servers& servers)
    : servers_(servers), plain_(servers.plain), local_(servers.local) {
  local_.connect().execute(sql("CREATE EXTENSION cleave"));
  sides_.push_back({"plain tables", plain_.connect(), plain_.connect()});
  sides_.push_back({"local shards", local_.connect(), local_.connect()});
  sides_.push_back({"remote shards", remote_.connect(), remote_.connect()});
  for (Side& side : sides_) {
    // A hang is then a difference like any other. Compiling would take longer than any statement.
    for (pq::Connection* each : {&side.session, &side.observer}) {
      each->execute(sql("SET statement_timeout = '100s'; SET jit = off"));
    }
  }
}

std::optional<Answer> Comparison::run(const std::string& statement) {
  if (statement.starts_with(kOnShardsOnly)) {
    run_on_shards(statement);
    return std::nullopt;
  }
  // Workers go first, so that no side runs what they refuse.
  std::vector<Answer> answers(sides_.size());
  if (!ask_remote(statement, answers.back())) {
    ++refusals_;
    rows_changed_ = definitions_changed_ = true;
    return std::nullopt;
  }
  for (std::size_t at = 0; at + 1 < sides_.size(); ++at) {
    answers[at] = ask(sides_[at].session, statement, sides_[at].types);
  }
  const Answer& expected = answers.front();
  const bool idle = PQtransactionStatus(sides_.front().session.native()) == PQTRANS_IDLE;
  const bool read = only_read(statement, expected);
  const std::size_t known = differences_.size();
  bool alike = true;
  for (std::size_t at = 1; at < sides_.size(); ++at) {
    const std::string found = difference(expected, answers[at], contains(statement, kInOrder));
    if (found.empty()) continue;
    record(sides_[at], statement, found);
    // A read that went wrong leaves the side usable, unless it ended a transaction or the session.
    alike = alike && read && (idle || !answers[at].failed()) &&
            PQstatus(sides_[at].session.native()) == CONNECTION_OK;
  }
  if (!read || differences_.size() > known) script_ += statement + ";\n";
  if (!alike) throw Diverged{};

  if (!read && !expected.tag.ends_with("SET")) {
    rows_changed_ = true;
    definitions_changed_ = definitions_changed_ || (!expected.count && !expected.failed());
  }
  if (distributed_ && idle && rows_changed_) compare_tables();
  return expected;
}

bool Comparison::ask_remote(const std::string& statement, Answer& answer) {
  Side& remote = sides_.back();
  const bool refusable = contains(statement, kMayBeRefused);
  const bool guarded = refusable && PQtransactionStatus(remote.session.native()) == PQTRANS_INTRANS;
  if (guarded) remote.session.execute(sql("SAVEPOINT refusable"));
  answer = ask(remote.session, statement, remote.types);
  const bool refused = refusable && is_allowed_refusal(answer);
  if (guarded && refused) remote.session.execute(sql("ROLLBACK TO refusable"));
  if (guarded && (refused || !answer.failed())) remote.session.execute(sql("RELEASE refusable"));
  return !refused;
}

void Comparison::run_on_shards(const std::string& statement) {
  script_ += fmt::format("\\if :shards\n{};\n\\endif\n", statement);
  if (!distributed_) {
    for (Side& side : sides_) side.types = type_names(side.observer);
  }
  for (Side& side : std::span(sides_).subspan(1)) {
    const Answer answer = ask(side.session, statement, side.types);
    if (!answer.failed()) continue;
    record(side, statement, fmt::format("error {} ({})", answer.state, answer.message));
    throw Diverged{};
  }
  distributed_ = rows_changed_ = definitions_changed_ = true;
  if (PQtransactionStatus(sides_.back().session.native()) == PQTRANS_IDLE) compare_tables();
}

void Comparison::compare_tables() {
  if (!observe(kContents) || !observe(kLog) || (definitions_changed_ && !observe(kDefinitions))) {
    throw Diverged{};
  }
  rows_changed_ = definitions_changed_ = false;
}

bool Comparison::observe(const std::string& statement) {
  const Answer expected = ask(sides_.front().observer, statement, {});
  if (expected.failed()) throw std::logic_error(statement + ": " + expected.message);
  const std::size_t known = differences_.size();
  for (Side& side : std::span(sides_).subspan(1)) {
    const std::string found = difference(expected, ask(side.observer, statement, {}), false);
    if (found.empty()) continue;
    const std::size_t last = script_.rfind('\n', script_.size() - 2) + 1;
    record(side, fmt::format("{:.40}… after {}", statement, script_.substr(last)), found);
  }
  if (differences_.size() == known) return true;
  script_ += "RESET SESSION AUTHORIZATION;\nRESET ROLE;\n" + statement + ";\n";
  return false;
}

void Comparison::record(const Side& side, const std::string& statement,
                        const std::string& difference) {
  differences_.push_back(fmt::format("On {}: {}\n  {}\n", side.name, statement, difference));
}

bool Comparison::in_failed_transaction() const {
  return PQtransactionStatus(sides_.front().session.native()) == PQTRANS_INERROR;
}

std::string Comparison::logs() const {
  return "Local shards. " + log_excerpt(servers_.local.log()) + remote_.logs();
}

}  // namespace cleave::test::differential
