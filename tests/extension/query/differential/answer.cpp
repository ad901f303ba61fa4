#include "extension/query/differential/answer.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include <algorithm>
#include <iterator>
#include <memory>

namespace cleave::test::differential {
namespace {

using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

constexpr std::size_t kRowsShown = 4;

void read_rows(const PGresult* result, const TypeNames& names, Answer& answer) {
  for (int column = 0; column < PQnfields(result); ++column) {
    const auto name = names.find(PQftype(result, column));
    answer.columns +=
        fmt::format("{} {}({}) ", PQfname(result, column),
                    name != names.end() ? name->second : "a later type", PQfmod(result, column));
  }
  for (int row = 0; row < PQntuples(result); ++row) {
    std::string& text = answer.rows.emplace_back();
    for (int column = 0; column < PQnfields(result); ++column) {
      if (column > 0) text += '|';
      text += PQgetisnull(result, row, column) != 0 ? "<null>" : PQgetvalue(result, row, column);
    }
  }
}

Result read_copy(PGconn* connection, Answer& answer) {
  char* line = nullptr;
  for (int length = 0; (length = PQgetCopyData(connection, &line, /*async=*/0)) > 0;) {
    answer.rows.emplace_back(line, length - 1);
    PQfreemem(line);
  }
  Result result(PQgetResult(connection), PQclear);
  while (Result(PQgetResult(connection), PQclear)) {
  }
  return result;
}

std::string outcome(const Answer& answer) {
  return answer.failed() ? fmt::format("error {} ({})", answer.state, answer.message) : answer.tag;
}

// Both are sorted.
std::string rows_only_in(std::string_view label, const Answer& one, const Answer& other) {
  std::vector<std::string> rows;
  std::ranges::set_difference(one.rows, other.rows, std::back_inserter(rows));
  if (rows.empty()) return "";
  std::string text = fmt::format("\n  {} {}:", rows.size(), label);
  rows.resize(std::min(rows.size(), kRowsShown));
  for (const std::string& row : rows) text += "\n    " + row;
  return text;
}

}  // namespace

TypeNames type_names(Session& session) {
  TypeNames names;
  for (const Row& row : session.query(sql("SELECT oid, typname FROM pg_type"))) {
    names[row.get<unsigned>(0)] = row.get<std::string>(1);
  }
  return names;
}

Answer ask(pq::Connection& connection, const std::string& statement, const TypeNames& names) {
  Answer answer;
  Result result(PQexec(connection.native(), statement.c_str()), PQclear);
  if (PQresultStatus(result.get()) == PGRES_COPY_OUT) {
    result = read_copy(connection.native(), answer);
  }
  if (PQresultStatus(result.get()) == PGRES_FATAL_ERROR) {
    const char* state = PQresultErrorField(result.get(), PG_DIAG_SQLSTATE);
    const char* message = PQresultErrorField(result.get(), PG_DIAG_MESSAGE_PRIMARY);
    answer.state = state != nullptr ? state : sqlstate::kConnectionFailure.text();
    answer.message = message != nullptr ? message : PQerrorMessage(connection.native());
    return answer;
  }
  answer.tag = PQcmdStatus(result.get());
  if (const std::string count = PQcmdTuples(result.get()); !count.empty()) {
    answer.count = std::stol(count);
  }
  read_rows(result.get(), names, answer);
  return answer;
}

std::string difference(Answer expected, Answer actual, bool in_order) {
  std::string outcomes = fmt::format("expected {}, got {}", outcome(expected), outcome(actual));
  if (expected.state != actual.state) return outcomes;
  if (expected.failed()) return "";
  if (expected.columns != actual.columns) {
    return fmt::format("expected the columns {}\n  got {}", expected.columns, actual.columns);
  }
  const bool same_order = expected.rows == actual.rows;
  std::ranges::sort(expected.rows);
  std::ranges::sort(actual.rows);
  if (expected.tag != actual.tag || expected.rows != actual.rows) {
    return outcomes + rows_only_in("missing", expected, actual) +
           rows_only_in("unexpected", actual, expected);
  }
  return in_order && !same_order ? "the rows are in another order" : "";
}

}  // namespace cleave::test::differential
