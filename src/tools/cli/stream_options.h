#pragma once

// The options of the commands that follow a publication.

#include "tools/cli/command.h"
#include "tools/stream/follow.h"

namespace cleave::cli {

// Without --slot, the slot is named after the prefix and the publication.
stream::Source stream_source(const Arguments& arguments, std::string_view slot_prefix);
// The values of --table-topic.
std::vector<std::string> chosen_topics(const Arguments& arguments);
stream::FollowOptions follow_options(const Arguments& arguments);

}  // namespace cleave::cli
