#include "tools/cli/commands.h"
#include "tools/program/stop.h"
#include "tools/sync/run.h"

namespace cleave::cli {
namespace {

constexpr int kDrainPatienceSeconds = 60;
constexpr int kLongestPatienceSeconds = 1'000'000;

void run_sync(const Arguments& arguments) {
  pq::Waiter& waiter = program::stoppable_waiter();
  sync::RunOptions options{arguments.has("--drain"), std::nullopt};
  const int seconds = arguments.number("--give-up-after", 0, kLongestPatienceSeconds)
                          .value_or(options.drain ? kDrainPatienceSeconds : 0);
  if (seconds > 0) options.patience = std::chrono::seconds{seconds};
  const sync::Config config = sync::read_config(*arguments.text("--config"));
  if (arguments.has("--check")) {
    fmt::print("{}", sync::describe(config));
    return;
  }
  try {
    sync::run(config, options, waiter);
  } catch (const program::Stopped&) {
    // A script takes the success of a drain to mean that it has everything.
    if (options.drain) throw Error(sqlstate::kWrongState, "stopped before Kafka was drained");
  }
}

}  // namespace

Command sync_command() {
  return {"sync",
          "Keep tables equal to their sources, from Maxwell or Debezium messages in Kafka",
          {{"--config", "FILE", "The configuration, in bireme's format", Option::Count::required},
           {"--drain", "", "Exit once everything now in Kafka is loaded"},
           {"--check", "", "Print what the files say, and connect to nothing"},
           {"--give-up-after", "SECONDS",
            "Fail when a server is away so long (default: 0, never; 60 with --drain)"}},
          {"cleave sync --config etc/config.properties",
           "cleave sync --config etc/config.properties --check"},
          run_sync};
}

}  // namespace cleave::cli
