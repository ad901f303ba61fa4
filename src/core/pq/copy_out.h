#pragma once

#include <functional>
#include <string_view>

#include "core/pq/connection.h"

namespace cleave::pq {

// Runs a COPY … TO STDOUT and passes on each row as it arrives, as COPY wrote it.
void copy_out(Connection& connection, Waiter& waiter, const Sql& statement,
              const std::function<void(std::string_view row)>& take);

}  // namespace cleave::pq
