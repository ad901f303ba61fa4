#pragma once

#include <functional>
#include <string_view>

#include "core/pq/connection.h"

namespace cleave::stream {

// `routine` is the server's function that warns, which unlike the message is never translated.
using WarningHandler = std::function<void(std::string_view message, std::string_view routine)>;

void report_server_warning(std::string_view message);
// Reports each of the connection's warnings to the user.
void show_warnings(pq::Connection& connection);
// The handler must outlive the connection, and not throw.
void divert_warnings(pq::Connection& connection, WarningHandler& handler);

}  // namespace cleave::stream
