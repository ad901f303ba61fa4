#include "tools/cli/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "core/base/version.h"

namespace cleave::cli {
namespace {

std::string examples_of(std::span<const Command> commands) {
  std::string text = "Examples:";
  for (const Command& command : commands) {
    for (const std::string& example : command.examples) text += "\n  " + example;
  }
  return text;
}

void describe(CLI::App& program, const Command& command) {
  CLI::App& parser = *program.add_subcommand(command.name, command.summary);
  parser.group("Commands")->footer(examples_of({&command, 1}));
  for (const Option& option : command.options) {
    if (option.value.empty()) {
      parser.add_flag(option.name)->description(option.help)->disable_flag_override();
      continue;
    }
    CLI::Option& added = *parser.add_option(option.name)->description(option.help);
    added.type_name(option.value)->required(option.count == Option::Count::required);
    if (option.count == Option::Count::repeated)
      added.expected(1, -1)->allow_extra_args()->take_all();
  }
}

// The parser's own message would repeat the words, which may be part of a connection string.
void refuse_extras(const CLI::App& program) {
  for (const std::string& word : program.remaining(/*recurse=*/true)) {
    if (word.starts_with("--")) {
      throw CLI::ValidationError("unknown option " + word.substr(0, word.find_first_of("= ")));
    }
    if (program.get_subcommands().empty()) throw CLI::ValidationError("unknown command");
    throw CLI::ValidationError("too many arguments; a value with blanks needs quotes");
  }
}

Arguments arguments_of(const CLI::App& parser, const Command& command) {
  Arguments::Values values;
  for (const Option& option : command.options) {
    values[option.name] = parser.get_option(option.name)->results();
  }
  return Arguments(std::move(values));
}

}  // namespace

void run_command_line(std::span<const Command> commands, int count, const char* const* words) {
  CLI::App program("Online sharding for PostgreSQL: the tools that run outside the server.",
                   "cleave");
  program.set_version_flag("--version", fmt::format("cleave {}", version()));
  program.allow_extras()->require_subcommand(0, 1)->footer(examples_of(commands));
  program.get_formatter()->label("SUBCOMMAND", "COMMAND");
  for (const Command& command : commands) describe(program, command);
  try {
    program.parse(count, words);
    refuse_extras(program);
    if (program.get_subcommands().empty()) throw CLI::ValidationError("no command given");
  } catch (const CLI::Success& help) {
    program.exit(help);
    return;
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = program.get_subcommands();
    throw Error(kWrongUsage, "{}", error.what())
        .with_hint("See \"cleave {}--help\".", chosen.empty() ? "" : chosen[0]->get_name() + " ");
  }
  for (const Command& command : commands) {
    const CLI::App& parser = *program.get_subcommand(command.name);
    if (parser.parsed()) command.run(arguments_of(parser, command));
  }
}

}  // namespace cleave::cli
