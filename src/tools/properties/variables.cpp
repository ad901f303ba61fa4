#include "tools/properties/variables.h"

#include <algorithm>
#include <cstdlib>

namespace cleave::properties {
namespace {

class Expansion {
 public:
  Expansion(const Location& location, std::vector<Property>& known)
      : location_(location), known_(known) {}

  std::string of(std::string_view text) {
    std::string out;
    for (std::size_t start = 0; (start = text.find("${")) != std::string_view::npos;) {
      const std::size_t end = text.find('}', start);
      const bool escaped = start > 0 && text[start - 1] == '$';
      out += text.substr(0, escaped ? start - 1 : start);
      if (escaped || end == std::string_view::npos) {
        out += "${";
        text.remove_prefix(start + 2);
        continue;
      }
      out += value_of(std::string(text.substr(start + 2, end - start - 2)));
      text.remove_prefix(end + 1);
      if (out.size() > kLargestPropertiesFile) throw location_.error("the value grows too long");
    }
    return out += text;
  }

 private:
  std::string value_of(const std::string& variable) {
    const std::size_t split = variable.find(":-");
    const std::string name = variable.substr(0, split);
    if (std::ranges::count(open_, name) > 0)
      throw location_.error("${{{}}} refers to itself", name);
    std::optional<std::string> value = look_up(name);
    if (!value && split != std::string::npos) value = variable.substr(split + 2);
    if (!value) return unresolved(name);
    open_.push_back(name);
    std::string text = of(*value);
    open_.pop_back();
    return text;
  }

  std::optional<std::string> look_up(const std::string& name) {
    if (name.starts_with("env:")) {
      const char* value = std::getenv(name.c_str() + 4);  // NOLINT(concurrency-mt-unsafe)
      return value != nullptr ? std::optional<std::string>{value} : std::nullopt;
    }
    const auto found = std::ranges::find(known_, name, &Property::key);
    if (found == known_.end()) return std::nullopt;
    found->is_variable = true;
    return found->value;
  }

  std::string unresolved(const std::string& name) const {
    if (name.starts_with("env:")) {
      throw location_.error("the environment has no variable {}", name.substr(4));
    }
    if (name.starts_with("sys:") || name.starts_with("const:")) {
      throw location_.error("only Java knows ${{{}}}", name).with_hint("Use ${{env:NAME}}.");
    }
    return "${" + name + "}";
  }

  const Location& location_;
  std::vector<Property>& known_;
  std::vector<std::string> open_;
};

}  // namespace

std::string expanded(const Property& property, std::vector<Property>& known) {
  return Expansion(property.location, known).of(property.value);
}

void expand_all(std::vector<Property>& properties) {
  std::vector<std::string> values;
  values.reserve(properties.size());
  for (const Property& each : properties) values.push_back(expanded(each, properties));
  for (std::size_t at = 0; at < values.size(); ++at) properties[at].value = std::move(values[at]);
}

}  // namespace cleave::properties
