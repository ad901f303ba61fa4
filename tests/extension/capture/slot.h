#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "core/base/session.h"

namespace cleave::test::cdc {

// An output plugin, and its options as the arguments of the SQL functions that read a slot.
struct Plugin {
  std::string name;
  Sql options;
};

inline std::ostream& operator<<(std::ostream& out, const Plugin& plugin) {
  return out << plugin.name << " with " << plugin.options.text();
}

// pgoutput for the publication "feed".
Plugin pgoutput(const Sql& options = sql("'proto_version', '1'"));
Plugin wal2json(const Sql& options = sql("'format-version', '2', 'include-transaction', 'false'"));

using Messages = std::vector<std::string>;

// Returns the slot's name, which no other slot has.
std::string create_slot(Session& session, const Plugin& plugin);

// What the slot holds, byte for byte. It stays in the slot.
Messages peek(Session& session, const std::string& slot, const Plugin& plugin);

// The changes in the slot, in a form that is the same in any database that has seen the same
// statements: no positions, no transactions, and pgoutput's descriptions in place of its OIDs.
Messages changes_in(Session& session, const std::string& slot, const Plugin& plugin);

// As peek and changes_in, but what they return leaves the slot.
Messages take(Session& session, const std::string& slot, const Plugin& plugin);
Messages take_changes(Session& session, const std::string& slot, const Plugin& plugin);

}  // namespace cleave::test::cdc
