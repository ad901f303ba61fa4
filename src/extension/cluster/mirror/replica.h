#pragma once

#include "extension/cluster/mirror/object.h"

namespace cleave::extension {

// The caller's search_path, on which the functions of a table's checks and indexes may rely.
std::string path_for_table_functions();

// One worker's copy of an object.
class Replica {
 public:
  Replica(NodeId node, Object object) : node_(node), object_(object), name_(name_of(object)) {}

  NodeId node() const { return node_; }
  const ObjectName& name() const { return name_; }
  bool is_table() const;
  bool has(const std::string& facet) const;
  bool exists() const { return node_has(node_, name_); }

  // Creates the bare object. The suffix ends the statement.
  void create(const Sql& suffix = {}) const;

  // The keys of facets are those of facets_of() in the extension's SQL.
  enum class Scope : std::uint8_t { grants, without_storage, everything };
  // Removes what the original lacks, and the facets with the `dropped` keys. Leaves the `spared`.
  void prune(Scope scope, const std::set<std::string>& dropped = {},
             const std::set<std::string>& spared = {}) const;
  // Adds what the original has. Throws if the two then still differ in a way that matters.
  void complete(Scope scope) const;
  void update(Scope scope = Scope::everything) const;

  // For statements that may run a user's function. They run as the original's owner.
  void run_as_owner(const std::vector<Sql>& statements) const;

 private:
  struct Facet;
  using Facets = std::vector<Facet>;

  Facets wanted(Scope scope) const;
  Facets present(Scope scope) const;
  void run(const std::vector<const Facet*>& facets, std::optional<Sql> Facet::*statement) const;

  NodeId node_;
  Object object_;
  ObjectName name_;
};

}  // namespace cleave::extension
