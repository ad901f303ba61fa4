#include "extension/cluster/mirror/replica.h"

#include "extension/cluster/mirror/boundaries.h"
#include "extension/cluster/node/nodes.h"
#include "extension/cluster/request/command.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
}

namespace cleave::extension {
namespace {

// An owner need not be allowed to create what it owns, or to name what that uses. It is lent
// those rights for the moment.
void run_on_loan(NodeId node, Object object, const std::vector<Sql>& statements,
                 const std::string& of_caller = {}) {
  if (statements.empty()) return;
  const Row row = catalog_session().row(
      sql("SELECT pg_get_userbyid(cleave_internal.owner_of({}::oid, {}::oid)),"
          " (SELECT nspname FROM pg_namespace"
          "  WHERE oid = (pg_identify_object({}, {}, 0)).schema::regnamespace)",
          object.catalog, object.id, object.catalog, object.id));
  const auto owner = row.get<std::string>(0);
  NodeSession superuser(node);
  const auto loans = superuser.values<std::string>(
      sql("SELECT format('%s ON SCHEMA %I', privilege, nspname)"
          " FROM pg_namespace, unnest(ARRAY['USAGE', 'CREATE']) privilege"
          " WHERE (nspname = {} OR privilege = 'USAGE' AND nspname = ANY ({}::name[]))"
          "   AND NOT has_schema_privilege({}::name, oid, privilege)",
          Text{row.get<std::string>(1)}, Text{schemas_to_lend(object, of_caller)}, Text{owner}));
  // Two transactions cannot change a schema's grants at once.
  if (!loans.empty()) take_turn_on({RelationRelationId, InvalidOid});
  for (const std::string& loan : loans) {
    superuser.execute(sql("GRANT {} TO {}", Sql::verbatim(loan), Identifier{owner}));
  }
  NodeSession session(
      node, owner,
      object.catalog == RelationRelationId ? path_for_table_functions() : kSystemSearchPath);
  for (const Sql& statement : statements) session.execute(statement);
  for (const std::string& loan : loans) {
    superuser.execute(sql("REVOKE {} FROM {}", Sql::verbatim(loan), Identifier{owner}));
  }
}

}  // namespace

struct Replica::Facet {
  std::string key;
  std::optional<Sql> make;
  std::optional<Sql> undo;
  bool as_owner;

  static Facets read(Session& session, Oid catalog, const Sql& id, Scope scope) {
    const auto statement = [](const std::optional<std::string>& text) {
      return text ? std::optional{Sql::verbatim(*text)} : std::nullopt;
    };
    Facets facets;
    for (const Row& row : session.query(sql(
             "SELECT key, make, undo, as_owner FROM cleave_internal.facets_of({}::oid, {}, {})"
             " WHERE key IS NOT NULL AND ({} OR key ~ '^(grant |row security)') ORDER BY step, key",
             catalog, id, scope == Scope::everything, scope != Scope::grants))) {
      facets.push_back({row.get<std::string>(0), statement(row.maybe<std::string>(1)),
                        statement(row.maybe<std::string>(2)), row.get<bool>(3)});
    }
    return facets;
  }

  bool is_among(const Facets& facets) const {
    return std::ranges::find(facets, key, &Facet::key) != facets.end();
  }
  bool is_owner() const { return key.starts_with("owner "); }
  // Whether other facets go with it when it is undone.
  bool is_whole() const {
    return key.starts_with("column ") || key.starts_with("constraint ") ||
           (key.starts_with("index ") && !key.starts_with("index option "));
  }
};

Replica::Facets Replica::wanted(Scope scope) const {
  return Facet::read(catalog_session(), object_.catalog, sql("{}::oid", object_.id), scope);
}

Replica::Facets Replica::present(Scope scope) const {
  NodeSession session(node_, Access::read);
  return Facet::read(session, object_.catalog, name_.locator, scope);
}

std::string path_for_table_functions() {
  const std::string_view path = namespace_search_path;
  return path.empty() ? kSystemSearchPath : fmt::format("pg_catalog, {}", path);
}

bool Replica::is_table() const { return object_.catalog == RelationRelationId; }

bool Replica::has(const std::string& facet) const {
  return Facet{facet, {}, {}, false}.is_among(present(Scope::without_storage));
}

void Replica::create(const Sql& suffix) const {
  const Row row = catalog_session().row(
      sql("SELECT cleave_internal.blueprint({}::oid, {}::oid), EXISTS (SELECT FROM pg_proc p"
          " JOIN pg_language l ON l.oid = prolang WHERE p.oid = {}::oid AND lanpltrusted)",
          object_.catalog, object_.id, object_.id));
  const Sql statement = sql("{} {}", Sql::verbatim(row.get<std::string>(0)), suffix);
  // Only these hold expressions.
  if (object_.catalog == RelationRelationId ||
      (object_.catalog == ProcedureRelationId && row.get<bool>(1))) {
    run_on_loan(node_, object_, {statement});
  } else {
    NodeSession(node_).execute(statement);
  }
}

void Replica::run_as_owner(const std::vector<Sql>& statements) const {
  run_on_loan(node_, object_, statements, Sql::join(statements, " ").text());
}

void Replica::run(const std::vector<const Facet*>& facets,
                  std::optional<Sql> Facet::*statement) const {
  std::vector<Sql> for_owner;
  for (const Facet* facet : facets) {
    const std::optional<Sql>& text = facet->*statement;
    if (!text || text->text().empty()) continue;
    if (facet->as_owner && statement == &Facet::make) {
      for_owner.push_back(*text);
    } else {
      run_on_loan(node_, object_, std::exchange(for_owner, {}));
      NodeSession(node_).execute(*text);
    }
  }
  run_on_loan(node_, object_, for_owner);
}

void Replica::prune(Scope scope, const std::set<std::string>& dropped,
                    const std::set<std::string>& spared) const {
  const Facets original = wanted(scope);
  Facets copy = present(scope);
  // Each of these rounds changes what the next has to do.
  const auto round = [&](const Facets& facets, auto statement, const auto& is_due) {
    std::vector<const Facet*> due;
    for (const Facet& facet : facets) {
      if (spared.contains(facet.key)) continue;
      if (facet.*statement && is_due(facet)) due.insert(due.begin(), &facet);
    }
    run(due, statement);
    if (!due.empty()) copy = present(scope);
  };
  round(original, &Facet::make,
        [&](const Facet& facet) { return facet.is_owner() && !facet.is_among(copy); });
  round(copy, &Facet::undo, [&](const Facet& facet) {
    return facet.is_whole() && (dropped.contains(facet.key) || !facet.is_among(original));
  });
  // A column that identifies rows cannot be made nullable, so the identity changes first.
  round(original, &Facet::make, [&](const Facet& facet) {
    return facet.key.starts_with("replica identity") &&
           !facet.key.starts_with("replica identity USING") && !facet.is_among(copy);
  });
  round(copy, &Facet::undo, [&](const Facet& facet) { return !facet.is_among(original); });
}

void Replica::complete(Scope scope) const {
  const Facets original = wanted(scope);
  Facets copy = present(scope);
  std::vector<const Facet*> missing;
  for (const Facet& facet : original) {
    if (!facet.is_among(copy)) missing.push_back(&facet);
  }
  if (missing.empty()) return;
  run(missing, &Facet::make);
  copy = present(scope);
  for (const Facet* facet : missing) {
    if (facet->make || facet->is_among(copy)) continue;
    throw Error(sqlstate::kWrongState, "{} is defined differently on {}", name_.title,
                find_node(node_).title())
        .with_detail("The node's does not match: {}.", facet->key)
        .with_hint("Drop or rename it on the node, and cleave creates it there.");
  }
}

void Replica::update(Scope scope) const {
  prune(scope);
  complete(scope);
}

}  // namespace cleave::extension
