#include "extension/cluster/mirror/table.h"

#include "extension/cluster/mirror/needs.h"
#include "extension/cluster/mirror/replica.h"
#include "extension/cluster/mirror/stand_ins.h"
#include "extension/cluster/node/nodes.h"
#include "extension/cluster/random/key.h"
#include "extension/pg/names.h"

extern "C" {
#include "catalog/pg_type.h"
}

namespace cleave::extension {
namespace {

void refuse_if_row_type_is_copied(Oid table) {
  if (copies_of({TypeRelationId, describe(table).reltype}).empty()) return;
  throw Error(sqlstate::kNotSupported, "cannot keep \"{}\" on workers", relation_name(table))
      .with_detail("Workers have its row type already, for a column or function of another table.")
      .with_hint("Use a type made by CREATE TYPE there in its place.");
}

}  // namespace

void mirror_table(NodeId node, Oid table, const std::optional<std::string>& distribution_column) {
  const Object object{RelationRelationId, table};
  take_turn_on(object);
  refuse_if_row_type_is_copied(table);
  drop_stand_in(node, table);
  const Replica shell(node, object);
  if (shell.exists()) {
    const std::vector<Copy> copies = copies_of(object);
    if (std::ranges::find(copies, node, &Copy::node) != copies.end()) return;
    throw Error(SqlState{"42P07"}, "{} already has a {}", find_node(node).title(),
                shell.name().title)
        .with_detail("cleave did not create it, and needs the name there.")
        .with_hint("Drop or rename it on the node.");
  }
  provide(node, needs_of(object));
  if (distribution_column) {
    shell.create(sql("PARTITION BY HASH ({})", distribution_column->empty()
                                                   ? random_key_text(table)
                                                   : to_sql(Identifier{*distribution_column})));
    shell.update(Replica::Scope::without_storage);
  } else {
    shell.create(sql("USING heap"));
    shell.update();
  }
  record_copy(object, {node, true});
}

void require_mirrorable(Oid table) {
  refuse_if_row_type_is_copied(table);
  needs_of({RelationRelationId, table});
}

}  // namespace cleave::extension
