#include <algorithm>

#include "tools/cli/commands.h"
#include "tools/program/stop.h"
#include "tools/status/as_json.h"
#include "tools/status/as_text.h"
#include "tools/status/page.h"
#include "tools/status/read.h"
#include "tools/status/screen.h"

namespace cleave::cli {
namespace {

constexpr std::chrono::seconds kWatchPause{2};

std::string shown(const status::Status& now, bool json) {
  return json ? status::as_json(now) : status::as_text(now, status::screen_width());
}

std::string shown(const Error& error, bool json) {
  if (json) return status::as_json(error);
  std::string message = error.message();
  std::ranges::replace_if(
      message, [](char each) { return each == '\n' || each == '\t'; }, ' ');
  status::Page page(status::screen_width());
  page.line("No status, trying again: " + message);
  return page.text();
}

// Only the first reading may fail, so that a wrong address is not tried for ever.
void watch_status(const pq::Address& address, bool json) {
  pq::Waiter& waiter = program::stoppable_waiter();
  std::string frame = shown(status::read_status(address, waiter), json);
  while (json ? status::print_text(frame) : status::print_frame(frame)) {
    waiter.sleep_until(after(kWatchPause));
    try {
      frame = shown(status::read_status(address, waiter), json);
    } catch (const Error& error) {
      frame = shown(error, json);
    }
  }
}

void run_status(const Arguments& arguments) {
  const pq::Address address = arguments.address("CONNINFO");
  const bool json = arguments.has("--json");
  if (arguments.has("--watch")) {
    watch_status(address, json);
  } else {
    status::print_text(shown(status::read_status(address, pq::plain_waiter()), json));
  }
}

}  // namespace

Command status_command() {
  return {"status",
          "Show nodes, jobs, held change streams and the sizes of shards",
          {{"CONNINFO", "TEXT", "The coordinator (default: the PG* variables)"},
           {"--watch", "", "Show it again every two seconds, until interrupted"},
           {"--json", "", "Print one JSON object; with --watch, one on each line"}},
          {"cleave status 'host=db1 dbname=shop' --watch",
           "cleave status postgresql://db1/shop --json | jq .jobs"},
          run_status};
}

}  // namespace cleave::cli
