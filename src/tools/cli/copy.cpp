#include "tools/copier/copy.h"

#include "core/base/number.h"
#include "tools/cli/commands.h"
#include "tools/copier/task.h"
#include "tools/program/stop.h"

namespace cleave::cli {
namespace {

constexpr int kDefaultChunkKilobytes = 16 << 10;
constexpr int kLargestChunkKilobytes = 16 << 20;
constexpr int kMostShards = 8192;
constexpr int kPatienceSeconds = 60;
constexpr int kLongestPatienceSeconds = 1'000'000;
constexpr std::size_t kLongestTaskName = 200;

pq::Address end_of(const Arguments& arguments, const std::string& name) {
  pq::Address address = arguments.address(name);
  address.emplace("fallback_application_name", "cleave copy");
  return stream::with_defaults(std::move(address));
}

double probability_from(const Arguments& arguments) {
  const std::string text = arguments.text("--copy-fault-probability").value_or("0");
  if (const auto value = number_in<double>(text); value && *value >= 0 && *value <= 1)
    return *value;
  throw Error(kWrongUsage, "--copy-fault-probability takes a number from 0 to 1");
}

copier::Options copy_options_from(const Arguments& arguments) {
  const int kilobytes =
      arguments.number("--chunk-size", 8, kLargestChunkKilobytes).value_or(kDefaultChunkKilobytes);
  copier::Options options{.from = end_of(arguments, "--from"),
                          .to = end_of(arguments, "--to"),
                          .tables = arguments.all("--table"),
                          .task = arguments.text("--task"),
                          .max_workers = arguments.number("--max-workers", 1, copier::kMostThreads),
                          .chunk_bytes = std::int64_t{kilobytes} * 1024,
                          .distribution_column = arguments.text("--distribution-column"),
                          .shard_count = arguments.number("--shard-count", 1, kMostShards),
                          .safe_mode = arguments.has("--safe-mode"),
                          .fault_probability = probability_from(arguments),
                          .follow = arguments.has("--follow"),
                          .drain = arguments.has("--drain"),
                          .patience = std::nullopt};
  const int seconds = arguments.number("--give-up-after", 0, kLongestPatienceSeconds)
                          .value_or(options.follow && !options.drain ? 0 : kPatienceSeconds);
  if (seconds > 0) options.patience = std::chrono::seconds{seconds};
  if (options.tables.empty() && !(arguments.has("--drop") && options.task)) {
    throw Error(kWrongUsage, "--table is required");
  }
  if (options.task && (options.task->empty() || options.task->size() > kLongestTaskName)) {
    throw Error(kWrongUsage, "--task takes a name of 1 to {} bytes", kLongestTaskName);
  }
  if (options.drain && !options.follow) throw Error(kWrongUsage, "--drain needs --follow");
  if (options.safe_mode && options.follow) {
    throw Error(kWrongUsage, "--follow deletes rows from the target, which --safe-mode forbids");
  }
  return options;
}

void run_copy(const Arguments& arguments) {
  (arguments.has("--drop") ? copier::drop_task : copier::copy)(copy_options_from(arguments),
                                                               program::stoppable_waiter());
}

}  // namespace

Command copy_command() {
  return {
      "copy",
      "Copy tables to another server or cluster, resharding on the way",
      {{"--from", "CONNINFO", "The source: a coordinator or a plain server",
        Option::Count::required},
       {"--to", "CONNINFO", "The target, which also keeps the task's state",
        Option::Count::required},
       {"--table", "NAME[=TARGET]", "What to copy", Option::Count::repeated},
       {"--task", "NAME", "Shared by all its processes (default: from the source and the tables)"},
       {"--max-workers", "N", "Threads, in all the task's processes (default: 4)"},
       {"--distribution-column", "NAME", "For tables that are created (default: the source's)"},
       {"--shard-count", "N", "For tables that are created (default: the source's)"},
       {"--chunk-size", "KB", "The unit of work (default: 16384)"},
       {"--safe-mode", "", "Stop instead of deleting from the target"},
       {"--follow", "", "Keep applying changes after the copy"},
       {"--drain", "", "With --follow, exit once everything now in the source is applied"},
       {"--drop", "", "Remove the task with its slots and publication; the rows stay"},
       {"--give-up-after", "SECONDS",
        "Fail when faults last so long (default: 60; 0, never, with --follow)"},
       {"--copy-fault-probability", "P", "For tests: fail this share of chunks and batches"}},
      {"cleave copy --from 'host=old dbname=shop' --to 'host=db0 dbname=shop' --table orders items",
       "cleave copy --from shop --to shop --table orders=orders2 --distribution-column id "
       "--follow"},
      run_copy};
}

}  // namespace cleave::cli
