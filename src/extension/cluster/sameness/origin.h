#pragma once

// Where an object of the catalog comes from, which tells whether a worker has it too.

#include "extension/pg/guard.h"

namespace cleave::extension {

// Whether initdb made the function, text search configuration or dictionary, and nobody has
// changed it since. For a configuration that includes its dictionaries.
bool is_untouched_stock(Oid catalog, Oid object);

// Whether the site has made the cast between the types, or changed the one that is built in.
bool is_sites_cast(Oid from, Oid to);

// Whether any worker was given this object by itself. For a member of an extension that means
// that the site has changed it.
bool was_copied(Oid catalog, Oid object);
// All such objects of one catalog.
std::set<Oid> copied_objects(Oid catalog);
// Whether each worker with rows of the table was given the object, and so follows its changes.
bool was_copied_with(Oid table, Oid catalog, Oid object);

// Whether a value of the type, or each of its elements, is the OID of an object.
bool holds_object_ids(Oid type);

}  // namespace cleave::extension
