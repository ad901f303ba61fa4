#pragma once

#include <string>
#include <string_view>

namespace cleave::format::avro {

// A name that Avro allows, as with Debezium's adjustment mode "avro": an underscore stands for each
// other character, and before a leading digit.
std::string valid_name(std::string_view name);
// The same for each part between dots.
std::string valid_full_name(std::string_view name);
// As with the mode "avro_unicode", in which such a character, or an underscore, is _uXXXX.
std::string escaped_name(std::string_view name);

}  // namespace cleave::format::avro
