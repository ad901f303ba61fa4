#pragma once

// What cleave's background processes have in common.

#include "core/base/session.h"
#include "core/pq/waiter.h"
#include "extension/pg/guard.h"

extern "C" {
#include "postmaster/bgworker.h"
}

namespace cleave::extension {

// `entry` names an exported function. The argument reaches it through process_argument().
BackgroundWorker describe_process(const char* entry, const std::string& title);

template <class Argument>
BackgroundWorker describe_process(const char* entry, const std::string& title, Argument argument) {
  static_assert(std::is_trivially_copyable_v<Argument> && sizeof argument <= BGW_EXTRALEN);
  BackgroundWorker process = describe_process(entry, title);
  memcpy(process.bgw_extra, &argument, sizeof argument);
  return process;
}

template <class Argument>
Argument process_argument() {
  Argument argument;
  memcpy(&argument, MyBgworkerEntry->bgw_extra, sizeof argument);
  return argument;
}

// Null when max_worker_processes run already. This process's latch is set when the new one starts
// and ends.
BackgroundWorkerHandle* start_process(BackgroundWorker process);

// Connects as the superuser. Without a database, only shared catalogs can be read.
void connect_process(std::optional<DatabaseId> database);

// Commits, or aborts and throws. A server error comes out as an Error.
void in_transaction(const std::function<void()>& body);

// Waits on the process's latch too, and handles signals.
pq::Waiter& latch_waiter();

}  // namespace cleave::extension
