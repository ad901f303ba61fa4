#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/session.h"

namespace cleave::stream {

// The state of the Errors that say that changes are gone for good.
inline constexpr SqlState kChangesLost{"55CL8"};

bool is_slot_name(std::string_view name);
std::string default_slot_name(std::string_view publication, std::string_view prefix);
// A name for a slot that serves `slot` for some purpose.
std::string slot_name_for(std::string_view slot, std::string_view purpose);

// Where the slot resumes; empty when there is none. Throws when the name belongs to a slot of
// another database or plugin, or the server has given up the slot's WAL.
std::optional<Lsn> slot_position(Session& node, const std::string& slot);
// The same, but throws kChangesLost if there is none, if it is beyond the furthest position that
// its client has confirmed, or if the node's WAL ends before that position.
Lsn require_slot(Session& node, const std::string& slot, std::optional<Lsn> confirmed);
bool slot_exists(Session& node, const std::string& slot);
void drop_slot_if_exists(Session& node, const std::string& slot);

// How to begin anew once changes are lost.
std::string start_over_hint(const std::string& slot);

}  // namespace cleave::stream
