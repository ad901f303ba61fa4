#pragma once

namespace cleave::extension {

// For a session that cleave has just opened: takes the mark that its application name stands for,
// if any. See job/session_marks.h.
void mark_own_session();

}  // namespace cleave::extension
