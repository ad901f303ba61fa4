#pragma once

// Reads and rewrites rows of the server's own catalogs, where no command does what is needed.

#include "extension/pg/scope.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
}

namespace cleave::extension {

// A copy of a catalog row, in the current memory context.
class SystemRow {
 public:
  SystemRow(Oid catalog, HeapTuple copy) : catalog_(catalog), tuple_(copy) {}

  struct Equals {
    AttrNumber column;
    Oid value;
  };
  // Reads through an index that starts with those columns.
  static std::vector<SystemRow> matching(Oid catalog, Oid index, std::initializer_list<Equals> all);

  HeapTuple tuple() const { return tuple_; }
  template <class Form>
  Form& as() const {
    return *reinterpret_cast<Form*>(GETSTRUCT(tuple_));
  }

  // For the columns that the catalog's struct leaves out. Empty stands for NULL.
  std::optional<Datum> get(AttrNumber column) const;
  void set(AttrNumber column, std::optional<Datum> value);

  // The next command sees the result.
  void update() const;
  void insert() const;

 private:
  Oid catalog_;
  HeapTuple tuple_;
};

// Each throws when there is no such row.
SystemRow class_row(Oid relation);
SystemRow index_row(Oid index);
SystemRow column_row(Oid relation, AttrNumber column);
SystemRow constraint_row(Oid constraint);

// Changes a pg_class row under the lock that keeps VACUUM's in-place updates from being lost.
void edit_class(Oid relation, const std::function<void(SystemRow&, FormData_pg_class&)>& change);

// Makes this transaction's changes visible to what it does next.
void next_command();

inline ObjectAddress address_of(Oid catalog, Oid object) { return {catalog, object, 0}; }
// Drops the object and its parts. Throws if something else depends on it.
void drop_object(ObjectAddress object);

}  // namespace cleave::extension
