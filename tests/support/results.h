#pragma once

// What a statement gives, in forms that are easy to compare.

#include <functional>
#include <ostream>
#include <string>

#include "core/base/session.h"

namespace cleave {

// How GoogleTest shows these in a failure.
inline std::ostream& operator<<(std::ostream& out, SqlState state) { return out << state.text(); }
inline std::ostream& operator<<(std::ostream& out, Lsn lsn) { return out << lsn.text(); }

}  // namespace cleave

namespace cleave::test {

// Fields joined by "|" and rows by newlines, with none at the end. NULL is "NULL".
std::string text_of(const Rows& rows);
std::string text_of(Session& session, const Sql& statement);

// The Error that is thrown. Throws std::logic_error, which fails the test, if none is.
Error error_of(const std::function<void()>& action);
Error error_of(Session& session, const Sql& statement);

}  // namespace cleave::test
