#include "extension/queue/concerns.h"

#include "extension/catalog/relations.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/tablecmds.h"
#include "nodes/makefuncs.h"
#include "nodes/parsenodes.h"
#include "parser/parse_type.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

// The objects that a statement names, each as a query for its catalog and its id.
class NamedObjects {
 public:
  explicit NamedObjects(const Node* statement) { add_from(statement); }

  const std::vector<Sql>& queries() const { return queries_; }

 private:
  void add_from(const Node* statement) {
    switch (nodeTag(statement)) {
      case T_AlterTableStmt:
        return add_altered(castNode(AlterTableStmt, statement));
      case T_IndexStmt:
        return add_relation(castNode(IndexStmt, statement)->relation);
      case T_CreateTrigStmt:
        return add_relation(castNode(CreateTrigStmt, statement)->relation);
      case T_RuleStmt:
        return add_relation(castNode(RuleStmt, statement)->relation);
      case T_TruncateStmt:
        return add_relations(castNode(TruncateStmt, statement)->relations);
      case T_CreateStmt:
        return add_relations(castNode(CreateStmt, statement)->inhRelations);
      case T_AlterEnumStmt: {
        const auto* command = castNode(AlterEnumStmt, statement);
        return command->oldVal != nullptr ? add_type(command->typeName) : void();
      }
      case T_AlterDomainStmt:
        return add_type(castNode(AlterDomainStmt, statement)->typeName);
      case T_CreateFunctionStmt: {
        const auto* command = castNode(CreateFunctionStmt, statement);
        return command->replace ? add_functions(command->funcname) : void();
      }
      case T_AlterFunctionStmt:
        return add_functions(castNode(AlterFunctionStmt, statement)->func->objname);
      case T_AlterTSConfigurationStmt:
        return add(sql("pg_ts_config"), sql("cfgowner"),
                   sql("cfgname = {}",
                       last_part_of(castNode(AlterTSConfigurationStmt, statement)->cfgname)));
      case T_AlterTSDictionaryStmt:
        return add(sql("pg_ts_dict"), sql("dictowner"),
                   sql("dictname = {}",
                       last_part_of(castNode(AlterTSDictionaryStmt, statement)->dictname)));
      case T_GrantStmt:
        return add_revoked(castNode(GrantStmt, statement));
      case T_RenameStmt:
        return add_renamed(castNode(RenameStmt, statement));
      case T_AlterObjectSchemaStmt: {
        const auto* command = castNode(AlterObjectSchemaStmt, statement);
        return add_with_new_name(command->objectType, command->object, command->relation);
      }
      case T_DropStmt:
        return add_dropped(castNode(DropStmt, statement));
      case T_DropOwnedStmt:
        return add_owned(castNode(DropOwnedStmt, statement));
      default:
        return;
    }
  }

  void add_altered(const AlterTableStmt* command) {
    const Oid table = find_own_relation(command->relation);
    if (table == InvalidOid) return;
    // What lets writers go on makes no difference to a row.
    bool concerns_rows = pg_call(AlterTableGetLockLevel, command->cmds) > ShareUpdateExclusiveLock;
    for (const AlterTableCmd* action : nodes_of<AlterTableCmd>(command->cmds)) {
      if (action->subtype == AT_ValidateConstraint) {
        queries_.push_back(
            sql("SELECT 'pg_class'::regclass::oid, confrelid FROM pg_constraint"
                " WHERE (conrelid, conname) = ({}, {})",
                table, Text{action->name}));
      }
      if (action->def == nullptr) continue;
      if (IsA(action->def, PartitionCmd)) {
        concerns_rows = true;
        add_relation(castNode(PartitionCmd, action->def)->name);
      } else if (IsA(action->def, Constraint)) {
        add_relation(castNode(Constraint, action->def)->pktable);
      } else if (IsA(action->def, ColumnDef)) {
        for (const Constraint* constraint :
             nodes_of<Constraint>(castNode(ColumnDef, action->def)->constraints))
          add_relation(constraint->pktable);
      }
    }
    if (concerns_rows) add_relation(command->relation);
  }

  // A check or an index calls its functions again at delivery.
  void add_revoked(const GrantStmt* command) {
    if (command->is_grant || command->targtype != ACL_TARGET_OBJECT ||
        (command->objtype != OBJECT_FUNCTION && command->objtype != OBJECT_ROUTINE))
      return;
    for (const ObjectWithArgs* function : nodes_of<ObjectWithArgs>(command->objects))
      add_functions(function->objname);
  }

  void add_renamed(const RenameStmt* command) {
    if (command->renameType == OBJECT_SCHEMA) return add_schema(command->subname);
    add_with_new_name(command->renameType, command->object, command->relation);
  }

  // A batch knows its table and its columns by number, but their types by name.
  void add_with_new_name(ObjectType kind, Node* name, const RangeVar* relation) {
    if (kind == OBJECT_TYPE || kind == OBJECT_DOMAIN) add_type(castNode(List, name));
    if (kind == OBJECT_EXTENSION) add_extension(strVal(name));
    if (kind == OBJECT_TABLE || kind == OBJECT_VIEW) {
      add(sql("pg_type"), sql("typowner"),
          sql("oid = {}", pg_call(get_rel_type_id, find_relation(relation))));
    }
  }

  void add_dropped(const DropStmt* command) {
    const ObjectType kind = command->removeType;
    for (Node* name : nodes_of<Node>(command->objects)) {
      if (kind == OBJECT_TABLE || kind == OBJECT_INDEX)
        add_relation(as_relation_name(castNode(List, name)));
      if (command->behavior != DROP_CASCADE) continue;
      if (kind == OBJECT_SCHEMA) add_schema(strVal(name));
      if (kind == OBJECT_TYPE || kind == OBJECT_DOMAIN) add_type(castNode(TypeName, name)->names);
      if (kind == OBJECT_COLLATION) {
        add(sql("pg_collation"), sql("collowner"),
            sql("oid = {}", pg_call(get_collation_oid, castNode(List, name), true)));
      }
      if (kind == OBJECT_EXTENSION) add_extension(strVal(name));
    }
  }

  void add_owned(const DropOwnedStmt* command) {
    for (const RoleSpec* role : nodes_of<RoleSpec>(command->roles)) {
      if (role->roletype == ROLESPEC_PUBLIC) continue;
      queries_.push_back(
          sql("SELECT classid, objid FROM pg_shdepend WHERE (dbid, refobjid, deptype) = ({}, {}, "
              "'o') AND {}",
              MyDatabaseId, pg_call(get_rolespec_oid, role, true), caller_is(sql("refobjid"))));
    }
  }

  void add_relations(const List* names) {
    for (const RangeVar* name : nodes_of<RangeVar>(names)) add_relation(name);
  }

  void add_relation(const RangeVar* name) {
    const Oid relation = find_relation(name);
    if (relation == InvalidOid || pg_call(get_rel_persistence, relation) == RELPERSISTENCE_TEMP)
      return;
    queries_.push_back(sql(
        R"(SELECT c.tableoid, c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
           WHERE c.oid = {} AND ({} OR {} OR has_table_privilege({}::oid, c.oid, 'TRUNCATE, TRIGGER')
                                 OR has_any_column_privilege({}::oid, c.oid, 'REFERENCES')))",
        relation, caller_is(sql("relowner")), caller_is(sql("nspowner")), GetUserId(),
        GetUserId()));
  }

  void add_type(List* name) {
    const Oid type = pg_call([&] {
      return LookupTypeNameOid(nullptr, makeTypeNameFromNameList(name), /*missing_ok=*/true);
    });
    add(sql("pg_type"), sql("typowner"), sql("oid = {}", type));
  }

  void add_schema(const char* name) {
    add(sql("pg_namespace"), sql("nspowner"), sql("nspname = {}", Text{name}));
  }

  void add_extension(const char* name) {
    add(sql("pg_extension"), sql("extowner"),
        sql("extname = {} AND extname <> 'cleave'", Text{name}));
  }

  void add_functions(const List* name) {
    add(sql("pg_proc"), sql("proowner"), sql("proname = {}", last_part_of(name)));
  }

  void add(const Sql& catalog, const Sql& owner, const Sql& condition) {
    queries_.push_back(
        sql("SELECT tableoid, oid FROM {} WHERE {} AND {}", catalog, condition, caller_is(owner)));
  }

  // That finds the objects of this name in all schemas, but too many do no harm.
  static Text last_part_of(const List* name) { return {strVal(llast(name))}; }

  static Sql caller_is(const Sql& role) {
    return sql("pg_has_role({}::oid, {}, 'USAGE')", GetUserId(), role);
  }

  std::vector<Sql> queries_;
};

}  // namespace

bool may_concern_queue(const Node* statement) {
  constexpr std::array kKinds{T_AlterTableStmt,
                              T_IndexStmt,
                              T_CreateTrigStmt,
                              T_RuleStmt,
                              T_TruncateStmt,
                              T_CreateStmt,
                              T_AlterEnumStmt,
                              T_AlterDomainStmt,
                              T_CreateFunctionStmt,
                              T_AlterFunctionStmt,
                              T_AlterTSConfigurationStmt,
                              T_AlterTSDictionaryStmt,
                              T_GrantStmt,
                              T_RenameStmt,
                              T_AlterObjectSchemaStmt,
                              T_DropStmt,
                              T_DropOwnedStmt};
  return std::ranges::count(kKinds, nodeTag(statement)) != 0;
}

// From a relation the search goes on only to its row type, or it would follow foreign keys through
// the whole schema. pg_partition_tree() would lock the partitions.
std::set<Oid> tables_concerned_by(const Node* statement) {
  const NamedObjects named(statement);
  if (named.queries().empty()) return {};
  const std::vector<Oid> tables = catalog_session().values<Oid>(sql(
      R"(WITH RECURSIVE reached (catalog, id) AS (
           ({}) UNION
           SELECT next.* FROM reached, LATERAL (
             SELECT classid, objid FROM pg_depend
             WHERE (refclassid, refobjid) = (catalog, id) AND catalog <> 'pg_class'::regclass
             UNION ALL SELECT 'pg_type'::regclass, reltype FROM pg_class
                       WHERE (tableoid, oid) = (catalog, id) AND reltype <> 0
             UNION ALL SELECT 'pg_class'::regclass, indrelid FROM pg_index
                       WHERE catalog = 'pg_class'::regclass AND indexrelid = id
             UNION ALL SELECT CASE contypid WHEN 0 THEN 'pg_class'::regclass ELSE 'pg_type'::regclass END,
                              greatest(conrelid, contypid)
                       FROM pg_constraint WHERE (tableoid, oid) = (catalog, id)
             UNION ALL SELECT 'pg_class'::regclass, adrelid
                       FROM pg_attrdef d JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
                       WHERE (d.tableoid, d.oid) = (catalog, id) AND attgenerated <> '') next),
         relation AS (SELECT id FROM reached WHERE catalog = 'pg_class'::regclass),
         above (id) AS (TABLE relation UNION SELECT inhparent FROM above JOIN pg_inherits ON inhrelid = id),
         below (id) AS (TABLE relation UNION SELECT inhrelid FROM below JOIN pg_inherits ON inhparent = id)
         (TABLE above UNION TABLE below) INTERSECT
         (SELECT table_name FROM cleave_internal.distributed_table
          UNION SELECT table_name FROM cleave_internal.queue_total))",
      Sql::join(named.queries(), " UNION ")));
  return {tables.begin(), tables.end()};
}

}  // namespace cleave::extension
