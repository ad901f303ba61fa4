#pragma once

// ${key}, ${env:NAME} and the escape $${ in values.

#include "tools/properties/properties.h"

namespace cleave::properties {

// A key stands for its first value among `known`, and is marked as a variable there. A name that is
// no key stays as it is written. Throws for a prefix that has no answer, and for a cycle.
std::string expanded(const Property& property, std::vector<Property>& known);
void expand_all(std::vector<Property>& properties);

}  // namespace cleave::properties
