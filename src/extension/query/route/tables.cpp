#include "extension/query/route/tables.h"

#include "extension/cluster/reference/changes.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/hash.h"
#include "catalog/pg_inherits.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
}

namespace cleave::extension {

std::optional<Tables> Tables::of(Query* query) {
  Tables tables(query);
  const std::optional<Groups> groups =
      query->commandType == CMD_INSERT
          ? tables.add_table(query->resultRelation, true)
          : tables.add_inner_join(nodes_of<Node>(query->jointree->fromlist), query->jointree->quals,
                                  true);
  if (!groups || groups->size() != 1) return std::nullopt;
  return tables;
}

std::optional<Tables::Groups> Tables::add(Node* item, bool preserved) {
  if (IsA(item, RangeTblRef)) return add_table(castNode(RangeTblRef, item)->rtindex, preserved);
  if (!IsA(item, JoinExpr)) return std::nullopt;
  const auto* join = castNode(JoinExpr, item);
  if (join->jointype == JOIN_LEFT) return add_left_join(join, preserved);
  if (join->jointype != JOIN_INNER) return std::nullopt;
  return add_inner_join({join->larg, join->rarg}, join->quals, preserved);
}

std::optional<Tables::Groups> Tables::add_table(int position, bool preserved) {
  const RangeTblEntry* entry = rt_fetch(position, query_->rtable);
  if (entry->rtekind != RTE_RELATION || entry->securityQuals != NIL ||
      entry->tablesample != nullptr) {
    return std::nullopt;
  }
  positions_.push_back(position);
  if (entry->relkind == RELKIND_RELATION && is_reference_table(entry->relid) &&
      may_read_copies(entry->relid) && !pg_call(has_subclass, entry->relid)) {
    return Groups{};
  }
  const std::shared_ptr<const Placement> placement = remote_placement(entry->relid);
  const bool only = !entry->inh && query_->commandType != CMD_INSERT;
  if (!placement || only || (placement_ && !placement_->matches(*placement))) return std::nullopt;
  placement_ = placement;
  const OpenRelation table(entry->relid, NoLock);
  const PartitionKeyData* key = pg_call(RelationGetPartitionKey, table.get());
  keys_.push_back(
      {position, key->partattrs[0], key->partopfamily[0], key->partcollation[0], preserved});
  return Groups{{position}};
}

// A row without a partner in its own slice must have none in any other.
std::optional<Tables::Groups> Tables::add_left_join(const JoinExpr* join, bool preserved) {
  std::optional<Groups> left = add(join->larg, preserved);
  const std::optional<Groups> right = left ? add(join->rarg, false) : std::nullopt;
  if (!right || right->size() > 1) return std::nullopt;
  if (right->empty()) return left;
  for (const auto& [one, other] : links_in(join->quals)) {
    for (std::set<int>& group : *left) {
      if (!group.contains(one) || !right->front().contains(other)) continue;
      group.insert(right->front().begin(), right->front().end());
      return left;
    }
  }
  return std::nullopt;
}

std::optional<Tables::Groups> Tables::add_inner_join(const std::vector<Node*>& items,
                                                     Node* condition, bool preserved) {
  Groups groups;
  for (Node* item : items) {
    const std::optional<Groups> added = add(item, preserved);
    if (!added) return std::nullopt;
    groups.insert(groups.end(), added->begin(), added->end());
  }
  if (groups.size() < 2) return groups;
  const auto group_of = [&](int position) {
    return std::ranges::find_if(groups,
                                [&](const auto& group) { return group.contains(position); });
  };
  for (const auto& [one, other] : links_in(condition)) {
    const auto kept = group_of(one);
    const auto merged = group_of(other);
    if (kept == merged) continue;
    kept->merge(*merged);
    groups.erase(merged);
  }
  return groups;
}

// The pairs of tables whose distribution columns the condition makes equal, in both orders.
std::vector<std::pair<int, int>> Tables::links_in(Node* condition) const {
  std::vector<std::pair<int, int>> links;
  for (Node* part : conjuncts_of(without_join_columns(query_, condition))) {
    if (!IsA(part, OpExpr) || list_length(castNode(OpExpr, part)->args) != 2) continue;
    const auto* comparison = castNode(OpExpr, part);
    const KeyColumn* one = key_of(get_leftop(part));
    const KeyColumn* other = key_of(get_rightop(part));
    if (one == nullptr || other == nullptr || one->family != other->family ||
        one->collation != other->collation ||
        !is_equality(comparison->opno, comparison->inputcollid, *one)) {
      continue;
    }
    links.emplace_back(one->position, other->position);
    links.emplace_back(other->position, one->position);
  }
  return links;
}

const KeyColumn* Tables::key_of(Node* expression) const {
  const Var* column = as_column(expression);
  // Zero stands for the whole row, and for the key of a randomly distributed table.
  if (column != nullptr && column->varattno == InvalidAttrNumber) return nullptr;
  const auto found = std::ranges::find_if(keys_, [&](const KeyColumn& key) {
    return column != nullptr && key.position == column->varno && key.column == column->varattno;
  });
  return found != keys_.end() ? &*found : nullptr;
}

bool Tables::is_equality(Oid comparison, Oid collation, const KeyColumn& key) {
  return collation == key.collation &&
         pg_call(get_op_opfamily_strategy, comparison, key.family) == HTEqualStrategyNumber;
}

Node* without_join_columns(Query* query, Node* expression) {
  return pg_call([&] { return flatten_joins(query, flatten_groups(query, expression)); });
}

std::vector<Node*> conjuncts_of(Node* condition) {
  if (condition == nullptr) return {};
  if (!is_andclause(condition)) return {condition};
  std::vector<Node*> parts;
  for (Node* argument : nodes_of<Node>(castNode(BoolExpr, condition)->args)) {
    std::ranges::copy(conjuncts_of(argument), std::back_inserter(parts));
  }
  return parts;
}

const Var* as_column(Node* expression) {
  while (IsA(expression, RelabelType)) {
    expression = reinterpret_cast<Node*>(castNode(RelabelType, expression)->arg);
  }
  const bool is_column = IsA(expression, Var) && castNode(Var, expression)->varlevelsup == 0;
  return is_column ? castNode(Var, expression) : nullptr;
}

}  // namespace cleave::extension
