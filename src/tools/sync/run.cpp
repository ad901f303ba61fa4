#include "tools/sync/run.h"

#include "tools/program/crew.h"
#include "tools/program/report.h"
#include "tools/sync/reader.h"
#include "tools/sync/state_server.h"

namespace cleave::sync {
namespace {

pq::Connection first_connection(const Config& config, pq::Waiter& waiter) {
  try {
    return connect_to_target(config, waiter);
  } catch (const Error& error) {
    throw config.target_location.blame(error);
  }
}

void report(const Config& config, const StateBoard& board) {
  if (!config.report_interval) return;
  for (const std::string& line : board.report()) program::report_progress(line);
}

void run_threads(const Context& context, pq::Waiter& waiter) {
  const Config& config = context.config;
  LoadQueue queue;
  std::atomic<std::size_t> reading = config.sources.size();
  Budgets budgets(config.sources.size());
  program::Crew crew;
  const LoadQueue::Closer closer(queue);
  for (int started = 0; started < config.connections; ++started) {
    crew.start([&](pq::Waiter& own) { queue.serve(own); });
  }
  for (const SourceConfig& source : config.sources) {
    crew.start([&](pq::Waiter& own) {
      read_source(context, source, queue, budgets, own);
      // The first thread to return ends them all.
      if (--reading > 0) own.sleep_until(kNever);
    });
  }
  const Duration period = config.report_interval.value_or(std::chrono::hours{1});
  for (Deadline due = after(period); !crew.one_returned(waiter, due);) {
    if (Clock::now() < due) continue;
    report(config, context.board);
    due = after(period);
  }
}

}  // namespace

void run(const Config& config, const RunOptions& options, pq::Waiter& waiter) {
  std::optional<pq::Connection> target = first_connection(config, waiter);
  const Targets targets(*target, config);
  prepare_ledger(*target, config);
  target.reset();
  StateBoard board(config);
  std::optional<StateServer> server;
  try {
    server.emplace(config, board);
  } catch (const Error& error) {
    if (!options.drain) throw;
    program::report_warning(error.message());
  }
  run_threads({config, targets, board, options.drain, options.patience}, waiter);
  report(config, board);
  if (board.stopped() > 0) {
    throw Error(sqlstate::kWrongState, "not drained: {} of the pipelines stopped", board.stopped());
  }
}

}  // namespace cleave::sync
