// What the names in a pattern stand for, as grammar.h lists it.

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "extension/query/differential/generator.h"

namespace cleave::test::differential {
namespace {

const std::map<std::string_view, unsigned> kTraitsByName = {{"type", 0},
                                                            {"sortable", kSortable},
                                                            {"comparable", kComparable},
                                                            {"minmax", kMinMax},
                                                            {"element", kElement}};

const std::map<std::string_view, bool (*)(const Table&)> kKindsOfTable = {
    {"table", [](const Table&) { return true; }},
    {"altered", [](const Table&) { return true; }},
    {"parent", [](const Table& table) { return table.name == "customers"; }},
    {"child", [](const Table& table) { return table.name != "customers"; }},
    {"keyed", [](const Table& table) { return !table.unique.empty(); }},
    {"orders", [](const Table& table) { return table.name == "orders"; }}};

constexpr std::size_t kFewestColumns = 7;

}  // namespace

bool Generator::bind(std::string_view name, std::string_view what, Scope& scope) {
  if (kKindsOfTable.contains(what)) return bind_table(name, what, scope);
  if (what.starts_with("column") || what == "spare") return bind_column(name, what, scope);
  Binding bound;
  if (const auto traits = kTraitsByName.find(what); traits != kTraitsByName.end()) {
    bound.type = &choose_type(traits->second, scope);
  } else if (what == "outer") {
    if (scope.visible.size() < 2) return false;
    bound = scope.visible[below(scope.visible.size() - 1)];
  } else if (what == "parameter" || what == "key_parameter") {
    bound.text = fmt::format("${}", scope.parameters.size() + 1);
    bound.type = what == "parameter" ? one_of(scope.names.at("a").table->columns).type
                                     : find_type(key_.symbol);
    scope.parameters.push_back(bound);
  } else {
    const std::string_view symbol = split(what, ' ').front();
    bound.text = placeholder(what, scope);
    bound.type = scope.names.contains(symbol) ? scope.names[symbol].type : find_type(symbol);
  }
  scope.names[name] = bound;
  return true;
}

bool Generator::bind_table(std::string_view name, std::string_view kind, Scope& scope) {
  const auto fits = kKindsOfTable.at(kind);
  const Table* table = name == "a" ? scope.preferred : nullptr;
  if (table != nullptr && scope.insist) {
    if (!fits(*table)) return false;
  } else if (table == nullptr || !fits(*table) || percent(15)) {
    std::vector<int> weights;
    for (const Table& each : tables_.all()) weights.push_back(fits(each) ? each.weight : 0);
    table = &tables_.all()[by_weight(weights)];
  }
  Binding bound{.table = table, .row = some_row(*table)};
  if (kind != "altered" && kind != "orders") {
    bound.text = fmt::format("{}{}", name, ++aliases_ % 100);
  } else if (percent(30)) {
    bound.text = table->name;
  }
  scope.names[name] = bound;
  scope.visible.push_back(bound);
  return true;
}

bool Generator::bind_column(std::string_view name, std::string_view kind, Scope& scope) {
  const Type* wanted = find_type(split(kind, ' ').back());
  std::vector<Column> free = scope.names.at("a").table->columns;
  std::erase_if(free, [&](const Column& column) {
    if (!column.writable || (wanted != nullptr && column.type != wanted)) return true;
    return std::ranges::any_of(scope.names, [&](const auto& other) {
      return other.first != name && other.second.text == column.name;
    });
  });
  if (free.size() <= (kind == "spare" ? kFewestColumns : 0)) return false;
  const Column& column = one_of(free);
  scope.names[name] = {.text = column.name, .type = column.type};
  return true;
}

bool Generator::has(const Type& type, unsigned traits) const {
  const bool found = (type.traits & kComparableInExt) != 0 && tables_.ext_on_path();
  return ((type.traits | (found ? kComparable : 0U)) & traits) == traits;
}

// Mostly that of a column, because the coordinator folds what is constant.
const Type& Generator::choose_type(unsigned traits, const Scope& scope) {
  std::vector<const Type*> fitting;
  for (const Binding& each : scope.visible) {
    for (const Column& column : each.table->columns) {
      if (has(*column.type, traits)) fitting.push_back(column.type);
    }
  }
  if (fitting.empty() || percent(8)) {
    for (const Type& type : types()) {
      if (has(type, traits)) fitting.push_back(&type);
    }
  }
  return *one_of(fitting);
}

std::string Generator::property(const Binding& bound, std::string_view name, const Scope& scope) {
  if (bound.table != nullptr) return table_property(bound, name, scope);
  if (name.empty() && !bound.text.empty()) return bound.text;
  if (name == "key") return fill(key_.of_number, bound.text);
  if (name == "alike") return fill(key_.alike, bound.text);
  if (bound.type != nullptr) {
    const Type& type = *bound.type;
    if (name.empty()) return expression(type, scope);
    if (name == "name") return std::string(type.name);
    if (name == "declaration") return type.declaration();
    if (name == "literal") return literal(type);
    if (name == "stored") return "(" + fill(type.bounded, expression(type, scope)) + ")";
    if (name == "canonical") return fill(type.canonical, bound.text);
    if (name == "min" || name == "max") {
      return fill(type.canonical, fmt::format("{}({})", name, expression(type, scope)));
    }
  }
  throw std::logic_error(fmt::format("\"{}\" has no property \"{}\"", bound.text, name));
}

std::string Generator::table_property(const Binding& bound, std::string_view name,
                                      const Scope& scope) {
  const Table& table = *bound.table;
  if (name.empty()) return table.name + " AS " + bound.text;
  if (name == "name") return table.name;
  if (name == "alias") return bound.text;
  if (name == "id" || name == "k") {
    return fmt::format("{}{}{}", bound.text, bound.text.empty() ? "" : ".", name);
  }
  if (name == "unique") return table.unique;
  if (name == "known_id") return std::to_string(bound.row.id);
  if (name == "known_key") return key_literal(bound.row);
  if (name == "known_text") return bound.row.key.value_or("");
  if (name == "some_key") {
    return !scope.parameters.empty() && percent(75) ? "$1" : key_literal(some_row(table));
  }
  if (name != "columns" && name != "values" && name != "spread") {
    throw std::logic_error(fmt::format("a table has no property \"{}\"", name));
  }
  std::string list;
  for (const Column& column : table.columns) {
    if (!column.writable) continue;
    list += ", ";
    if (name == "columns") {
      list += column.name;
    } else if (name == "values") {
      Scope shallow = scope;
      shallow.depth = std::min(scope.depth, 1);
      list += property({.type = column.type}, "stored", shallow);
    } else {
      // One past the last literal is NULL.
      const std::vector<std::string_view>& literals = column.type->literals;
      list += fmt::format("(ARRAY['{}'])[(hashint4(n + {}) & 255) % {} + 1]::{}",
                          fmt::join(literals, "', '"), below(1000), literals.size() + 1,
                          column.type->name);
    }
  }
  return list;
}

std::string Generator::key_literal(const KnownRow& row) const {
  return fmt::format("({}::{})", row.key ? "'" + *row.key + "'" : "NULL",
                     find_type(key_.symbol)->name);
}

KnownRow Generator::some_row(const Table& table) {
  return table.rows.empty() ? KnownRow{++fresh_ * 100, {}} : one_of(table.rows);
}

}  // namespace cleave::test::differential
