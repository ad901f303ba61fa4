#include <malloc.h>

#include <array>

#include "tools/cli/command_line.h"
#include "tools/cli/commands.h"
#include "tools/program/report.h"
#include "tools/program/stop.h"

namespace {

// Left alone, glibc lets each thread keep up to 64 MB that it has freed, and grows its heap by a
// page at a time.
void tune_allocator() {
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
  mallopt(M_TOP_PAD, 1 << 20);
}

}  // namespace

int main(int count, char** words) {
  using namespace cleave;
  tune_allocator();
  try {
    const std::array commands{cli::status_command(), cli::copy_command(), cli::stream_command(),
                              cli::sync_command(), cli::archive_command()};
    cli::run_command_line(commands, count, words);
    return 0;
  } catch (const program::Stopped&) {
    return 0;
  } catch (const Error& error) {
    program::report_error(error);
    return error.state() == cli::kWrongUsage ? 2 : 1;
  } catch (const std::exception& error) {
    program::report_error(Error(sqlstate::kInternal, "{}", error.what()));
    return 1;
  }
}
