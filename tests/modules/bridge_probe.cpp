// SQL functions that send errors across the bridge, for tests/extension/pg/bridge_test.cpp.

#include <new>
#include <stdexcept>

#include "extension/pg/function.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/pg/subtransaction.h"

extern "C" {
#include "access/xact.h"
#include "executor/spi.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "replication/origin.h"
#include "utils/resowner.h"

PG_MODULE_MAGIC;
}

namespace cleave::extension {
namespace {

int destructors_run = 0;

struct Witness {
  ~Witness() { ++destructors_run; }
};

void run(const std::string& statement) {
  pg_call([&] {
    SPI_connect();
    SPI_execute(statement.c_str(), false, 0);
    SPI_finish();
  });
}

void throw_exception(std::string_view kind) {
  if (kind == "error") {
    throw Error(sqlstate::kInUse, "100%s {}", "busy").with_detail("Why %d.").with_hint("Way %n.");
  }
  if (kind == "bare") throw Error(sqlstate::kStartOver, "only a message");
  if (kind == "standard") throw std::out_of_range("past the end");
  if (kind == "memory") throw std::bad_alloc();
  throw 42;
}

bool throw_at_node(Node* /*node*/, void* /*context*/) {
  throw_exception("error");
  return false;
}

}  // namespace

CLEAVE_FUNCTION(probe_throw) {
  const Witness witness;
  throw_exception(call.bytes(0));
  return kVoid;
}

CLEAVE_FUNCTION(probe_throw_inside_pg_call) {
  const sigjmp_buf* const handler = PG_exception_stack;
  try {
    pg_call([] { throw_exception("error"); });
  } catch (const Error&) {
    return BoolGetDatum(PG_exception_stack == handler);
  }
  return call.return_null();
}

CLEAVE_FUNCTION(probe_run) {
  const Witness witness;
  run(call.text(0));
  return kVoid;
}

// The error outlives the memory context that was current when it was raised.
CLEAVE_FUNCTION(probe_run_in_arena) {
  const Arena arena;
  const AllocateIn in_arena(arena);
  run(call.text(0));
  return kVoid;
}

CLEAVE_FUNCTION(probe_run_as) {
  const ActAs role(call.oid(0));
  run(call.text(1));
  return kVoid;
}

CLEAVE_FUNCTION(probe_run_internally) {
  const InternalWrites internal;
  run(call.text(0));
  return kVoid;
}

CLEAVE_FUNCTION(probe_run_with_open) {
  const OpenRelation relation(call.oid(0), AccessShareLock);
  run(call.text(1));
  return kVoid;
}

// The statement's error as C++ sees it.
CLEAVE_FUNCTION(probe_catch) {
  try {
    in_subtransaction([&] { run(call.text(0)); });
  } catch (const Error& error) {
    return text_datum(fmt::format("{}|{}|{}|{}", error.state().text(), error.message(),
                                  error.detail(), error.hint()));
  }
  return text_datum("");
}

CLEAVE_FUNCTION(probe_run_in_subtransaction) {
  in_subtransaction([&] { run(call.text(0)); });
  return kVoid;
}

CLEAVE_FUNCTION(probe_catch_without_rollback) {
  try {
    run(call.text(0));
  } catch (const std::exception& error) {
    return text_datum(error.what());
  }
  return call.return_null();
}

// Whether the exception reached this frame as a server error, and so not through the walker's.
CLEAVE_FUNCTION(probe_throw_inside_walker) {
  try {
    pg_call([] {
      expression_tree_walker(reinterpret_cast<Node*>(lappend(NIL, makeBoolConst(true, false))),
                             as_callback<throw_at_node>(), nullptr);
    });
  } catch (const ServerError& error) {
    return BoolGetDatum(error.state() == sqlstate::kInUse);
  }
  return call.return_null();
}

// The relation's destructor finds that its reference belongs to another owner.
CLEAVE_FUNCTION(probe_fail_in_destructor) {
  const OpenRelation relation(call.oid(0), AccessShareLock);
  CurrentResourceOwner = pg_call(ResourceOwnerCreate, CurrentResourceOwner, "stranger");
  return kVoid;
}

CLEAVE_FUNCTION(probe_make_global) {
  static const struct Global {
    ~Global() { write_stderr("a global was destroyed\n"); }
  } global;
  return kVoid;
}

// Makes the session's next arrival at a fault point fail.
CLEAVE_FUNCTION(probe_fail_at_fault_point) {
  emit_log_hook = [](ErrorData* report) {
    if (strstr(report->message, "fault point") == nullptr) return;
    emit_log_hook = nullptr;
    elog(ERROR, "the step has failed");
  };
  return kVoid;
}

CLEAVE_FUNCTION(probe_spin) {
  const Witness witness;
  set_locally("application_name", "spinning");
  for (;;) {
    check_for_interrupts();
    pg_usleep(1000);
  }
}

CLEAVE_FUNCTION(probe_catalog_value) {
  return text_datum(catalog_session().value<std::string>(Sql::verbatim(call.text(0))));
}

CLEAVE_FUNCTION(probe_ddl) {
  run_ddl(Sql::verbatim(call.text(0)));
  return kVoid;
}

CLEAVE_FUNCTION(probe_length) { return Int32GetDatum(call.array(0).size()); }

CLEAVE_FUNCTION(probe_destructors_run) { return Int32GetDatum(destructors_run); }

CLEAVE_FUNCTION(probe_origin) { return Int32GetDatum(replorigin_session_origin); }

}  // namespace cleave::extension
