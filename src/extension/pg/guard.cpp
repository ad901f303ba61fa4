#include "extension/pg/guard.h"

#include <new>

// FATAL calls exit() from anywhere, with the transaction aborted and shared memory gone. A global's
// destructor would then give back what the server has taken already. Hidden, this takes the place
// of the C library's function for this library alone, whose globals are thus never destroyed.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::used, gnu::visibility("hidden")]] int __cxa_atexit(void (* /*destroy*/)(void*),
                                                                     void* /*object*/,
                                                                     void* /*library*/) noexcept {
  return 0;
}

namespace cleave::extension {
namespace {

const char* or_empty(const char* text) { return text != nullptr ? text : ""; }

class Recovered final : public Error {
 public:
  explicit Recovered(const ServerError& error)
      : Error(Error(error.state(), "{}", or_empty(error.report().message))
                  .with_detail("{}", or_empty(error.report().detail))
                  .with_hint("{}", or_empty(error.report().hint))),
        original_(error) {}

  const ErrorData& report() const { return original_.report(); }

 private:
  ServerError original_;
};

// Null rather than an error when memory has run out, because this runs inside a catch block.
char* copy_for_report(const char* text) noexcept {
  if (text == nullptr) return nullptr;
  const std::size_t size = strlen(text) + 1;
  void* copy = MemoryContextAllocExtended(ErrorContext, size, MCXT_ALLOC_NO_OOM | MCXT_ALLOC_HUGE);
  return copy != nullptr ? static_cast<char*>(memcpy(copy, text, size)) : nullptr;
}

// Only one error is in flight between a catch block and the ereport that follows it.
ErrorData pending_report;

ErrorData* describe(SqlState state, const char* message, const char* detail = "",
                    const char* hint = "") noexcept {
  const std::string_view code = state.text();
  pending_report = {};
  pending_report.sqlerrcode = MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4]);
  pending_report.message = copy_for_report(message);
  pending_report.detail = *detail != '\0' ? copy_for_report(detail) : nullptr;
  pending_report.hint = *hint != '\0' ? copy_for_report(hint) : nullptr;
  return &pending_report;
}

ErrorData* describe(const ErrorData& original) noexcept {
  pending_report = original;
  for (char** text : {&pending_report.message, &pending_report.detail, &pending_report.detail_log,
                      &pending_report.hint, &pending_report.context, &pending_report.backtrace,
                      &pending_report.schema_name, &pending_report.table_name,
                      &pending_report.column_name, &pending_report.datatype_name,
                      &pending_report.constraint_name, &pending_report.internalquery}) {
    *text = copy_for_report(*text);
  }
  for (const char** text :
       {&pending_report.filename, &pending_report.funcname, &pending_report.domain,
        &pending_report.context_domain, &pending_report.message_id}) {
    *text = copy_for_report(*text);
  }
  return &pending_report;
}

}  // namespace

ServerError ServerError::capture() {
  // A context of its own: destructors may delete the current one while the exception travels.
  MemoryContext home =
      AllocSetContextCreate(TopMemoryContext, "cleave error", ALLOCSET_SMALL_SIZES);
  MemoryContext caller = MemoryContextSwitchTo(home);
  ErrorData* copy = CopyErrorData();
  MemoryContextSwitchTo(caller);
  FlushErrorState();
  return ServerError({copy, [home](ErrorData*) { MemoryContextDelete(home); }});
}

SqlState ServerError::state() const { return SqlState{unpack_sql_state(report_->sqlerrcode)}; }

void ServerError::set_hint(const std::string& hint) {
  report_->hint = pg_call(MemoryContextStrdup, report_->assoc_context, hint.c_str());
}

void rethrow_as_recovered() {
  try {
    throw;
  } catch (const ServerError& error) {
    throw Recovered(error);
  }
}

namespace detail {

void call_guarded(void (*body)(void*), void* closure) {
  // PG_TRY, written out so that an exception from the body also restores the server's stacks.
  struct Stacks {
    sigjmp_buf* const handler = PG_exception_stack;
    ErrorContextCallback* const context = error_context_stack;
    void restore() const {
      PG_exception_stack = handler;
      error_context_stack = context;
    }
    ~Stacks() { restore(); }
  } const stacks;
  MemoryContext const memory = CurrentMemoryContext;

  sigjmp_buf handler;
  if (sigsetjmp(handler, 0) == 0) {
    PG_exception_stack = &handler;
    body(closure);
    return;
  }
  stacks.restore();
  MemoryContextSwitchTo(memory);
  throw ServerError::capture();
}

ErrorData* report_current_exception() noexcept {
  try {
    throw;
  } catch (const ServerError& error) {
    return describe(error.report());
  } catch (const Recovered& error) {
    return describe(error.report());
  } catch (const Error& error) {
    return describe(error.state(), error.what(), error.detail().c_str(), error.hint().c_str());
  } catch (const std::bad_alloc&) {
    return describe(sqlstate::kOutOfMemory, "out of memory");
  } catch (const std::exception& error) {
    return describe(sqlstate::kInternal, error.what());
  } catch (...) {
    return describe(sqlstate::kInternal, "unknown C++ exception");
  }
}

void raise(ErrorData* report) {
  // A report that the server made has its context lines already, so it is not built again.
  if (report->elevel == ERROR) ReThrowError(report);
  report->elevel = ERROR;
  report->filename = __FILE__;
  report->lineno = __LINE__;
  report->funcname = __func__;
  ThrowErrorData(report);
  pg_unreachable();
}

void end_session(ErrorData* report) {
  report->elevel = FATAL;
  ThrowErrorData(report);
  pg_unreachable();
}

}  // namespace detail

void report(int level, const std::string& message, const std::string& detail,
            const std::string& hint) {
  pg_call([&] {
    ereport(level, errmsg_internal("%s", message.c_str()),
            detail.empty() ? 0 : errdetail_internal("%s", detail.c_str()),
            hint.empty() ? 0 : errhint("%s", hint.c_str()), errhidecontext(true));
  });
}

}  // namespace cleave::extension
