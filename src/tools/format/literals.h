#pragma once

// Pieces of PostgreSQL's text for values, in both directions.

#include <optional>
#include <string>
#include <string_view>

#include "core/base/session.h"

namespace cleave::format {

// In double quotes with backslash escapes, as in arrays and hstore.
void append_quoted(std::string& out, std::string_view text);
// Takes such a string off the front of the text.
void take_quoted(std::string_view& text, std::string& contents);

// Between a bit string and its number, lowest byte first. With no width, there are no leading
// zeros.
std::string bytes_of_bits(std::string_view bits);
void append_bits(std::string& out, std::string_view bytes, std::optional<int> width);

// Money is stored as a count of the currency's smallest unit. It travels with lc_monetary = 'C',
// which puts the point before the last two digits, whatever the currency.
inline constexpr int kMoneyDigitsInC = 2;
// How many digits the database's own lc_monetary has after the point.
int money_digits(Session& session);

}  // namespace cleave::format
