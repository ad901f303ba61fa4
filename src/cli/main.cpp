#include <array>

#include "cli/command_line.h"
#include "cli/commands.h"
#include "program/report.h"
#include "program/stop.h"

int main(int count, char** words) {
  using namespace cleave;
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
