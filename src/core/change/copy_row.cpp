#include "core/change/copy_row.h"

namespace cleave::change {

const std::vector<Value>& CopyRowReader::read(std::string_view line) {
  if (line.ends_with('\n')) line.remove_suffix(1);
  values_.clear();
  unescaped_.clear();
  // The values point into it, so it must not grow while they are read.
  unescaped_.reserve(line.size());
  for (bool more = columns_ > 0; more;) {
    const std::size_t tab = line.find('\t');
    values_.push_back(read_field(line.substr(0, tab)));
    more = tab != std::string_view::npos;
    if (more) line.remove_prefix(tab + 1);
  }
  if (values_.size() != columns_) {
    throw Error(sqlstate::kProtocolViolation, "a copied row has {} values instead of {}",
                values_.size(), columns_);
  }
  return values_;
}

Value CopyRowReader::read_field(std::string_view field) {
  constexpr std::string_view kLetters = "bfnrtv";
  constexpr std::string_view kControls = "\b\f\n\r\t\v";
  if (field == "\\N") return {};
  const std::size_t start = unescaped_.size();
  for (std::size_t at = 0; at < field.size(); ++at) {
    char character = field[at];
    if (character == '\\') {
      character = field.at(++at);
      const std::size_t letter = kLetters.find(character);
      if (letter != std::string_view::npos) character = kControls[letter];
    }
    unescaped_ += character;
  }
  return {Value::Kind::text, std::string_view(unescaped_).substr(start)};
}

}  // namespace cleave::change
