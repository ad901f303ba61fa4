#include "extension/ddl/table/own_names.h"

#include "extension/ddl/carry/conversion.h"
#include "extension/pg/names.h"
#include "extension/pg/spi.h"
#include "extension/pg/version.h"

extern "C" {
#include "commands/dbcommands.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
}

namespace cleave::extension {
namespace {

bool collect_names(Node* node, List** found) {
  if (node == nullptr) return false;
  if (IsA(node, ColumnRef) || IsA(node, RowExpr)) *found = lappend(*found, node);
  return raw_expression_tree_walker(node, as_callback<collect_names>(), found);
}

class OwnNames {
 public:
  OwnNames(const AlterTableStmt* command, Oid table) : table_(table) {
    const QualifiedName name = qualified_name(table);
    path_ = {pg_call(get_database_name, MyDatabaseId), name.schema, name.name};
    const OpenRelation relation(table, NoLock);
    for (int at = 0; at < relation->rd_att->natts; ++at) {
      const FormData_pg_attribute* column = TupleDescAttr(relation->rd_att, at);
      if (!column->attisdropped) columns_.emplace_back(NameStr(column->attname));
    }
    const auto actions = nodes_of<AlterTableCmd>(command->cmds);
    for (const AlterTableCmd* action : actions) {
      if (action->subtype == AT_DropColumn) std::erase(columns_, action->name);
    }
    for (const AlterTableCmd* action : actions) {
      if (action->subtype != AT_AddColumn) continue;
      const char* added = castNode(ColumnDef, action->def)->colname;
      if (!is_column(added)) columns_.emplace_back(added);
    }
  }

  // Returns whether the expression still uses the whole row.
  bool unqualify(Node* expression) const {
    List* found = NIL;
    pg_call(collect_names, expression, &found);
    std::set<const Node*> expanded;
    bool uses_row = false;
    for (Node* node : nodes_of<Node>(found)) {
      if (IsA(node, RowExpr)) {
        expand_stars(castNode(RowExpr, node), expanded);
      } else if (!expanded.contains(node)) {
        uses_row |= unqualify(castNode(ColumnRef, node));
      }
    }
    return uses_row;
  }

  void unqualify(const Constraint* constraint) const {
    if (constraint->contype == CONSTR_GENERATED) unqualify(constraint->raw_expr);
    if (constraint->contype != CONSTR_CHECK || !unqualify(constraint->raw_expr)) return;
    throw Error(sqlstate::kNotSupported, "cannot add a check of the whole row to \"{}\"",
                path_.back())
        .with_detail("Each shard has a row type of its own.")
        .with_hint("Name the columns, or write ROW({}.*).", path_.back());
  }

 private:
  bool is_column(std::string_view name) const { return std::ranges::count(columns_, name) != 0; }

  bool starts_with_table(const ColumnRef* name) const {
    const int qualifiers = list_length(name->fields) - 1;
    if (qualifiers < 1 || qualifiers > std::ssize(path_)) return false;
    for (int at = 0; at < qualifiers; ++at) {
      if (path_[path_.size() - qualifiers + at] != strVal(list_nth(name->fields, at))) return false;
    }
    return true;
  }

  bool unqualify(ColumnRef* name) const {
    Node* last = static_cast<Node*>(llast(name->fields));
    if (IsA(last, String) && strcmp(strVal(last), "tableoid") == 0) {
      throw Error(sqlstate::kNotSupported,
                  "cannot use tableoid in a check or generated column of \"{}\"", path_.back())
          .with_detail("It is the OID of a row's shard, which changes when the row moves.")
          .with_hint("Use a constant in its place.");
    }
    if (!starts_with_table(name)) {
      return list_length(name->fields) == 1 && IsA(last, String) && strVal(last) == path_.back() &&
             !is_column(strVal(last));
    }
    if (!IsA(last, String)) return true;
    if (is_column(strVal(last)) || pg_call(get_attnum, table_, strVal(last)) < 0) {
      name->fields = pg_call(lappend, NIL, last);
      return false;
    }
    // As in t.f, which stands for f(t).
    return catalog_session().value<bool>(
        sql("SELECT EXISTS (SELECT FROM pg_proc WHERE proname = {} AND pronargs - pronargdefaults "
            "<= 1)",
            Text{strVal(last)}));
  }

  void expand_stars(RowExpr* row, std::set<const Node*>& expanded) const {
    List* fields = NIL;
    for (Node* field : nodes_of<Node>(row->args)) {
      if (!IsA(field, ColumnRef) || !starts_with_table(castNode(ColumnRef, field)) ||
          !IsA(llast(castNode(ColumnRef, field)->fields), A_Star)) {
        fields = pg_call(lappend, fields, field);
        continue;
      }
      expanded.insert(field);
      for (const std::string& column : columns_) {
        pg_call([&] {
          auto* name = static_cast<ColumnRef*>(copyObjectImpl(field));
          name->fields = lappend(NIL, makeString(pstrdup(column.c_str())));
          fields = lappend(fields, name);
        });
      }
    }
    row->args = fields;
  }

  Oid table_;
  // The database, the schema and the table.
  std::vector<std::string> path_;
  // Those that the table has once the statement has dropped and added its columns.
  std::vector<std::string> columns_;
};

}  // namespace

void unqualify_expressions(AlterTableStmt* command, Oid table, const char* text) {
  const OwnNames names(command, table);
  for (const AlterTableCmd* action : nodes_of<AlterTableCmd>(command->cmds)) {
    if (action->subtype == AT_AlterColumnType) {
      auto* column = castNode(ColumnDef, action->def);
      if (column->raw_default == nullptr) continue;
      column->cooked_default =
          analyze_using(table, std::exchange(column->raw_default, nullptr), text);
    } else if (action->subtype == AT_AddColumn) {
      for (const Constraint* constraint :
           nodes_of<Constraint>(castNode(ColumnDef, action->def)->constraints)) {
        names.unqualify(constraint);
      }
    } else if (action->subtype == AT_AddConstraint && IsA(action->def, Constraint)) {
      names.unqualify(castNode(Constraint, action->def));
    } else if (sets_expression(action)) {
      names.unqualify(action->def);
    }
  }
}

}  // namespace cleave::extension
