#include "support/results.h"

#include <stdexcept>

namespace cleave::test {
namespace {

Error catch_error(const std::function<void()>& action, const std::string& what) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  throw std::logic_error("expected an error from " + what);
}

}  // namespace

std::string text_of(const Rows& rows) {
  std::string text;
  for (const Row& row : rows) {
    if (&row != rows.data()) text += '\n';
    for (const Row::Field& field : row.fields()) {
      if (&field != row.fields().data()) text += '|';
      text += field.value_or("NULL");
    }
  }
  return text;
}

std::string text_of(Session& session, const Sql& statement) {
  return text_of(session.query(statement));
}

Error error_of(const std::function<void()>& action) { return catch_error(action, "the call"); }

Error error_of(Session& session, const Sql& statement) {
  return catch_error([&] { session.execute(statement); }, statement.text());
}

}  // namespace cleave::test
