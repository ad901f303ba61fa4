#pragma once

#include <string>
#include <vector>

#include "extension/capture/subscriber.h"

namespace cleave::test::cdc {

// Calls the function with the arguments, and returns when its job waits for cleave.cutover().
JobId start_and_hold(Session& db, const Sql& function, const Sql& arguments);

// Subscribes to the job through the split decoder, after making a table with the columns for each
// new shard. Returns the shards' names.
std::vector<std::string> follow_job(Subscriber& subscriber, Session& db, JobId job,
                                    const Sql& columns);

}  // namespace cleave::test::cdc
