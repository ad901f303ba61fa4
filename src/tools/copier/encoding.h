#pragma once

// The client encoding of all a task's sessions. Text that went through a third encoding could come
// out as other bytes, or not at all.

#include <string>

#include "core/base/session.h"

namespace cleave::copier {

// For sessions that have not chosen yet: every database accepts it, and converts nothing.
inline constexpr const char* kNoConversion = "SQL_ASCII";

// The source's own, as in a dump. UTF8 where the target cannot convert from that.
std::string encoding_between(Session& source, Session& target);

// Whether text that passes as UTF8 is stored as other bytes than in that encoding.
bool differs_through_utf8(Session& source, Session& target);

// Text from the command line, in the session's encoding.
std::string typed_text(Session& session, const std::string& text);

}  // namespace cleave::copier
