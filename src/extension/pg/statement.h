#pragma once

#include "extension/pg/scope.h"
#include "extension/pg/steps.h"

extern "C" {
#include "commands/defrem.h"
#include "nodes/parsenodes.h"
#include "tcop/utility.h"
}

namespace cleave::extension {

// A utility statement on its way to the server.
struct Statement {
  using Step = void (*)(Statement&);

  std::span<const Step> later_steps;
  PlannedStmt* planned;
  const char* text;
  bool read_only_tree;
  ProcessUtilityContext context;
  ParamListInfo parameters;
  QueryEnvironment* environment;
  DestReceiver* destination;
  QueryCompletion* completion;

  template <class Command>
  Command* tree() const {
    return reinterpret_cast<Command*>(planned->utilityStmt);
  }

  // A copy of the tree, which replaces it. The original may belong to a cached plan.
  template <class Command>
  Command* edit() {
    planned = static_cast<PlannedStmt*>(pg_call(copyObjectImpl, planned));
    return tree<Command>();
  }

  // Null unless it is a COPY FROM.
  const RangeVar* loaded_table() const {
    return IsA(tree<Node>(), CopyStmt) && tree<CopyStmt>()->is_from ? tree<CopyStmt>()->relation
                                                                    : nullptr;
  }

  bool is_subcommand() const { return context == PROCESS_UTILITY_SUBCOMMAND; }
  bool is_top_level() const { return context == PROCESS_UTILITY_TOPLEVEL; }

  void run() const {
    Statement onward = *this;
    onward.later_steps = later_steps.subspan(1);
    later_steps.front()(onward);
  }
};

// Whether a list of options, as of VACUUM, turns this one on.
inline bool is_on(const List* options, std::string_view name) {
  bool on = false;
  for (DefElem* option : nodes_of<DefElem>(options)) {
    if (option->defname == name) on = pg_call(defGetBoolean, option);
  }
  return on;
}

}  // namespace cleave::extension
