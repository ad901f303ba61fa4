#pragma once

// The two guards between C++ and the server. A server error is a longjmp, which skips destructors,
// and a C++ exception must never unwind through server code. Both keep SQLSTATE, detail and hint.

#include <memory>
#include <type_traits>

#include "core/base/error.h"
#include "extension/pg/headers.h"

namespace cleave::extension {

// An ereport on its way through C++ frames. The server is then in the middle of an error, and must
// not be used before a rollback. So this is no Error, nor a std::exception: an ordinary catch lets
// it pass, on to pg_entry or to whoever rolls back.
class ServerError final {
 public:
  // Takes the error that is being handled off the server's error stack.
  static ServerError capture();

  SqlState state() const;
  // The whole report, with position, context and object names.
  const ErrorData& report() const { return *report_; }
  void set_hint(const std::string& hint);

 private:
  explicit ServerError(std::shared_ptr<ErrorData> report) : report_(std::move(report)) {}

  std::shared_ptr<ErrorData> report_;
};

// For a catch block, once nothing is left to roll back. A ServerError goes on as an Error, and
// still has its whole report if it gets to pg_entry. Any other exception goes on as it is.
[[noreturn]] void rethrow_as_recovered();

namespace detail {

// Calls body(closure) under PG_TRY.
void call_guarded(void (*body)(void*), void* closure);
// The exception being handled, as a report that outlives it.
ErrorData* report_current_exception() noexcept;
[[noreturn]] void raise(ErrorData* report);
[[noreturn]] void end_session(ErrorData* report);

}  // namespace detail

// C++ to server: an ereport becomes a ServerError.
//
//   Relation table = pg_call(table_open, table_id, AccessShareLock);
//
// The function may be a lambda that makes several calls. The jump skips its frame, so it must not
// own anything with a destructor.
template <class Function, class... Args>
auto pg_call(Function&& function, Args&&... args) {
  using Result = std::invoke_result_t<Function&, Args&...>;
  if constexpr (std::is_void_v<Result>) {
    auto body = [&] { function(args...); };
    detail::call_guarded([](void* closure) { (*static_cast<decltype(body)*>(closure))(); }, &body);
  } else {
    static_assert(std::is_trivially_destructible_v<Result>);
    Result result{};
    pg_call([&] { result = function(args...); });
    return result;
  }
}

// For a destructor, which cannot throw. What it failed to put back would stay, so the session ends.
template <class Function, class... Args>
void pg_call_or_exit(Function&& function, Args&&... args) noexcept {
  ErrorData* report = nullptr;
  try {
    return pg_call(function, args...);
  } catch (...) {
    report = detail::report_current_exception();
  }
  detail::end_session(report);
}

// Server to C++: an exception becomes an ereport once the stack has unwound.
template <class Function>
auto pg_entry(Function&& function) {
  ErrorData* report = nullptr;
  try {
    return function();
  } catch (...) {
    report = detail::report_current_exception();
  }
  detail::raise(report);
}

// Sends a message below ERROR level (NOTICE, WARNING, LOG) to the client or the log.
void report(int level, const std::string& message, const std::string& detail = {},
            const std::string& hint = {});

// Throws if the statement was cancelled; does not return if the process is told to end.
inline void check_for_interrupts() {
  if (INTERRUPTS_PENDING_CONDITION()) pg_call(ProcessInterrupts);
}

}  // namespace cleave::extension
