#pragma once

// The two guards between C++ and the server. A server error is a longjmp, which skips destructors,
// and a C++ exception must never unwind through server code. Both keep SQLSTATE, detail and hint.

#include <type_traits>

#include "core/base/error.h"
#include "extension/pg/headers.h"

namespace cleave::extension {

// An ereport on its way through C++ frames. The server is then in the middle of an error: let it
// reach pg_entry, or abort the transaction or subtransaction before using the server again.
class ServerError final : public Error {
 public:
  // Takes the error that is being handled off the server's error stack.
  static ServerError capture();

  // The whole report, with position, context and object names.
  const ErrorData& report() const { return *report_; }

 private:
  explicit ServerError(std::shared_ptr<ErrorData> report);

  std::shared_ptr<ErrorData> report_;
};

namespace detail {

// Calls body(closure) under PG_TRY.
void call_guarded(void (*body)(void*), void* closure);
// The exception being handled, as a report that outlives it.
ErrorData* report_current_exception() noexcept;
[[noreturn]] void raise(ErrorData* report);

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
