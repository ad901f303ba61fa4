#pragma once

#include "extension/pg/scope.h"

namespace cleave::extension {

// A stub's indexes are ordinary in the catalog, so that they match their table's and are dumped
// as such. They stay empty: this points their cached entries at the worker's indexes. The server
// may rebuild an entry that is not in use, so the access method calls this whenever it is called.
void redirect_indexes(Relation stub);

}  // namespace cleave::extension
