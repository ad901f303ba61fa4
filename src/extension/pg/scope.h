#pragma once

// Server state that is held for a C++ scope.

#include <exception>
#include <utility>

#include "extension/pg/guard.h"

extern "C" {
#include "storage/lockdefs.h"
#include "utils/rel.h"
}

namespace cleave::extension {

// An open table or index. Its lock is kept until the transaction ends.
class OpenRelation {
 public:
  OpenRelation(Oid id, LOCKMODE lock);
  OpenRelation(OpenRelation&& other) noexcept
      : relation_(std::exchange(other.relation_, nullptr)), to_release_(other.to_release_) {}
  OpenRelation& operator=(OpenRelation&&) = delete;
  ~OpenRelation();

  // Takes no lock, as a decoder must: it reads the catalog as of the change that it decodes.
  static OpenRelation unlocked(Oid id);
  // Releases the lock with the relation, so that a transaction can visit thousands.
  static OpenRelation briefly(Oid id, LOCKMODE lock);

  Relation get() const { return relation_; }
  Relation operator->() const { return relation_; }

 private:
  explicit OpenRelation(Relation relation) : relation_(relation) {}

  Relation relation_;
  LOCKMODE to_release_ = NoLock;
};

// Gives a variable a value for a scope, and afterwards the one that it had, or another.
template <class T>
class Assigned {
 public:
  Assigned(T& variable, std::type_identity_t<T> value) : Assigned(variable, value, variable) {}
  Assigned(T& variable, std::type_identity_t<T> value, std::type_identity_t<T> afterwards)
      : variable_(&variable), afterwards_(afterwards) {
    variable = value;
  }
  Assigned(const Assigned&) = delete;
  Assigned& operator=(const Assigned&) = delete;
  ~Assigned() { *variable_ = afterwards_; }

 private:
  T* variable_;
  T afterwards_;
};

// A memory context that is deleted with this object.
class Arena {
 public:
  Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { MemoryContextDelete(context_); }

  MemoryContext context() const { return context_; }
  void reset() const { MemoryContextReset(context_); }

 private:
  MemoryContext context_;
};

// Sends the server's allocations to a context.
class AllocateIn {
 public:
  explicit AllocateIn(MemoryContext context) : previous_(MemoryContextSwitchTo(context)) {}
  explicit AllocateIn(const Arena& arena) : AllocateIn(arena.context()) {}
  AllocateIn(const AllocateIn&) = delete;
  AllocateIn& operator=(const AllocateIn&) = delete;
  ~AllocateIn() { MemoryContextSwitchTo(previous_); }

 private:
  MemoryContext previous_;
};

// A search_path on which only the system's own names are found.
inline constexpr const char* kSystemSearchPath = "pg_catalog, pg_temp";

// Acts as a role, under the restrictions with which VACUUM runs a table owner's functions: code
// in the scope cannot change role, and the settings that it changes are put back afterwards.
class ActAs {
 public:
  explicit ActAs(Oid role, const std::string& search_path = kSystemSearchPath);
  ActAs(const ActAs&) = delete;
  ActAs& operator=(const ActAs&) = delete;
  ~ActAs();

  // For cleave's own catalog. No function of a user's may run in this scope.
  static ActAs superuser();

 private:
  Oid previous_role_ = InvalidOid;
  int previous_context_ = 0;
  int settings_level_;
};

// Changes a setting until the enclosing ActAs, function with a SET clause, or transaction ends.
void set_locally(const char* setting, const std::string& value);

// Marks the WAL written in the scope as cleave's own, so that decoders drop it.
class InternalWrites {
 public:
  InternalWrites();
  InternalWrites(const InternalWrites&) = delete;
  InternalWrites& operator=(const InternalWrites&) = delete;
  ~InternalWrites();

 private:
  std::uint16_t previous_origin_;
};

// A C++ object that lives as long as a memory context, such as a query's. It is destroyed during
// an abort too, so its destructor must not call the server.
template <class T, class... Args>
T* make_owned_by(MemoryContext context, Args&&... args) {
  auto* callback = static_cast<MemoryContextCallback*>(
      pg_call(MemoryContextAlloc, context, sizeof(MemoryContextCallback)));
  T* object = new T(std::forward<Args>(args)...);
  callback->arg = object;
  callback->func = [](void* owned) { delete static_cast<T*>(owned); };
  MemoryContextRegisterResetCallback(context, callback);
  return object;
}

namespace detail {
template <auto function, class Result, class Tree, class Context>
auto guarded_callback(Result (* /*deduced*/)(Tree*, Context*)) {
  Result (*guarded)(Tree*, Context*) = [](Tree* node, Context* context) {
    return pg_entry([&] { return function(node, context); });
  };
  // The server declares them without their parameters.
  return reinterpret_cast<Result (*)()>(reinterpret_cast<void (*)()>(guarded));
}
}  // namespace detail

// A walker or a mutator of node trees, which may throw although it runs below the server's frames.
template <auto function>
auto as_callback() {
  return detail::guarded_callback<function>(function);
}

// The elements of a server List of pointers, or of OIDs.
template <class Node>
std::vector<Node*> nodes_of(const List* list) {
  std::vector<Node*> nodes(list_length(list));
  for (int at = 0; at < list_length(list); ++at) nodes[at] = static_cast<Node*>(list_nth(list, at));
  return nodes;
}
std::vector<Oid> oids_of(const List* list);

}  // namespace cleave::extension
