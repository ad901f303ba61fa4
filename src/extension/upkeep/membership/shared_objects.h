#pragma once

#include "extension/pg/steps.h"

namespace cleave::extension {

// The steps for databases and roles, which work in a database without the extension too.
void carry_shared_objects(Statement& statement);
void follow_shared_object(const ObjectEvent& event);

}  // namespace cleave::extension
