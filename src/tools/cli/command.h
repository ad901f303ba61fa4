#pragma once

// What a command is, in plain data, so that only command_line.cpp compiles the parser.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/pq/connection.h"

namespace cleave::cli {

// An Error with this state ends the program with status 2 instead of 1.
inline constexpr SqlState kWrongUsage{"22CL1"};

struct Option {
  enum class Count { optional, required, repeated };

  // With two dashes, or without any for a positional argument.
  std::string name;
  // What the help calls the value. Empty for a flag.
  std::string value;
  std::string help;
  Count count = Count::optional;
};

// The options that were given, by name. A malformed value is kWrongUsage.
class Arguments {
 public:
  using Values = std::map<std::string, std::vector<std::string>>;

  explicit Arguments(Values values) : values_(std::move(values)) {}

  bool has(const std::string& name) const { return !all(name).empty(); }
  const std::vector<std::string>& all(const std::string& name) const { return values_.at(name); }
  std::optional<std::string> text(const std::string& name) const;
  std::optional<int> number(const std::string& name, int least, int most) const;
  // When the option is absent, everything is left to the PG* variables.
  pq::Address address(const std::string& name) const;

 private:
  Values values_;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  // Each is a line for a shell.
  std::vector<std::string> examples;
  std::function<void(const Arguments&)> run;
};

}  // namespace cleave::cli
