#pragma once

// An object of the coordinator's catalog, and the record of which workers have a copy of it.

#include "core/base/ids.h"
#include "core/base/sql.h"
#include "extension/pg/guard.h"

extern "C" {
#include "catalog/pg_constraint.h"
}

namespace cleave::extension {

struct Object {
  // The system catalog that lists it.
  Oid catalog;
  Oid id;

  auto operator<=>(const Object&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Null if there is none.
const FormData_pg_constraint* find_constraint(Oid id);
// The table or domain.
Object holder_of(const FormData_pg_constraint& constraint);
// A quick test, which runs no query.
bool may_be_on_workers(Oid table);

// How any server calls an object.
struct ObjectName {
  // As in: FUNCTION public.f(integer)
  Sql target;
  // As in: function public.f(integer)
  std::string title;
  // An expression for its OID on the server that evaluates it, or NULL.
  Sql locator;
};

ObjectName name_of(Object object);
bool node_has(NodeId node, const ObjectName& name);

struct Copy {
  NodeId node;
  // False if the node had the object before cleave needed it there.
  bool created;
};

// Whether objects of that catalog are ever given to workers.
bool can_be_copied(Oid catalog);

// Also lists nodes that have given up their last shard of a table since.
std::vector<Copy> copies_of(Object object);
// The copies that exist now, of one object or of all that were ever copied.
std::map<Object, std::vector<Copy>> all_copies(std::optional<Object> only = {});
std::map<Object, ObjectName> names_of_copied_objects();
void record_copy(Object object, Copy copy);
// After a rename, which may also change how other objects are called.
void record_new_names();
void forget_copies(Object object);

// Until the transaction ends, nobody else copies the object or changes it unseen by its copies.
void take_turn_on(Object object);

}  // namespace cleave::extension
