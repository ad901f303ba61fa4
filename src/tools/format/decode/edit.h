#pragma once

// An edit says what becomes of a column's value, where a message does not have all of it. It is a
// list of steps on a JSON document, with paths as MongoDB writes them. One without steps keeps a
// value of any type, and gives NULL where there is no row.

#include <optional>
#include <string>
#include <string_view>

#include "tools/format/decode/json.h"

namespace cleave::format::decode {

// These append a step. The empty path is the whole value.
void add_setting(std::string& edit, std::string_view path, const Json& value);
void add_removal(std::string& edit, std::string_view path);
void add_shortening(std::string& edit, std::string_view path, std::string_view size);

// Empty for NULL.
std::optional<std::string> edited(std::optional<std::string_view> value, std::string_view edit);

}  // namespace cleave::format::decode
