#pragma once

// From PostgreSQL's text for dates and times, in ISO style and UTC, to Debezium's JSON for them.

#include <string>
#include <string_view>

namespace cleave::feed {

void append_date(std::string& out, std::string_view text);
void append_milli_time(std::string& out, std::string_view text);
void append_micro_time(std::string& out, std::string_view text);
void append_milli_timestamp(std::string& out, std::string_view text);
void append_micro_timestamp(std::string& out, std::string_view text);
void append_zoned_time(std::string& out, std::string_view text);
void append_zoned_timestamp(std::string& out, std::string_view text);
void append_interval(std::string& out, std::string_view text);

}  // namespace cleave::feed
