#include "extension/query/differential/generator.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <stdexcept>

namespace cleave::test::differential {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

// A brace that no letter follows is SQL, as in '{1,2}'.
std::size_t next_placeholder(std::string_view pattern, std::size_t from) {
  for (std::size_t at = from; (at = pattern.find('{', at)) != kNowhere; ++at) {
    if (std::isalpha(static_cast<unsigned char>(pattern.at(at + 1))) != 0) return at;
  }
  return kNowhere;
}

struct IndexedRule {
  const Rule* rule;
  // The first type that it names, if any.
  const Type* subject;
};

const Type* subject_of(std::string_view pattern) {
  const std::size_t at = next_placeholder(pattern, 0);
  if (at == kNowhere) return nullptr;
  const Type* type = find_type(pattern.substr(at + 1, pattern.find_first_of(" }", at) - at - 1));
  return type != find_type("bool") ? type : nullptr;
}

const std::vector<IndexedRule>& rules_of(std::string_view symbol) {
  static const auto kIndex = [] {
    std::map<std::string_view, std::vector<IndexedRule>> index;
    for (const Type& type : types()) index[type.symbol];
    for (const Rules rules : {schema_rules(), expression_rules(), query_rules(), write_rules(),
                              ddl_rules(), role_rules(), scene_rules()}) {
      for (const Rule& rule : rules) {
        index[rule.symbol].push_back({&rule, subject_of(rule.pattern)});
      }
    }
    return index;
  }();
  const auto found = kIndex.find(symbol);
  if (found == kIndex.end()) throw std::logic_error(fmt::format("no rule for {{{}}}", symbol));
  return found->second;
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t from = 0; from < text.size();) {
    const std::size_t end = std::min(text.find(separator, from), text.size());
    const std::string_view part = text.substr(from, end - from);
    const std::size_t first = part.find_first_not_of(' ');
    if (first != kNowhere)
      parts.push_back(part.substr(first, part.find_last_not_of(' ') - first + 1));
    from = end + 1;
  }
  return parts;
}

Generator::Generator(std::uint32_t seed, int major_version, const Tables& tables, Run run)
    : random_(seed),
      tables_(tables),
      run_(std::move(run)),
      key_(key_types()[seed % key_types().size()]),
      too_new_((major_version < 16 ? kSince16 : 0U) | (major_version < 17 ? kSince17 : 0U) |
               (major_version < 18 ? kSince18 : 0U)) {}

void Generator::play(std::string_view symbol, const Table* table) {
  play(symbol, Scope{.preferred = table, .insist = table != nullptr});
}

void Generator::play(std::string_view symbol, Scope scope) {
  for (const std::string_view line : split(choose_rule({symbol}, scope), '\n')) {
    if (!line.starts_with('{') || line.find('}') != line.size() - 1) {
      const std::string statement = expand(line, scope);
      run_(statement);
      continue;
    }
    Scope inner{.names = scope.names, .preferred = scope.preferred, .insist = scope.insist};
    if (scope.names.contains("a")) inner.preferred = scope.names["a"].table;
    const std::string_view text = line.substr(1, line.size() - 2);
    play(split(text, ' ').front(), narrowed(inner, text));
  }
}

std::size_t Generator::by_weight(const std::vector<int>& weights) {
  int rest = static_cast<int>(below(std::accumulate(weights.begin(), weights.end(), 0)));
  std::size_t chosen = 0;
  while ((rest -= weights[chosen]) >= 0) ++chosen;
  return chosen;
}

std::string_view Generator::choose_rule(const std::vector<std::string_view>& symbols,
                                        Scope& scope) {
  const unsigned unmet = scope.forbidden | too_new_ | (tables_.ext_on_path() ? 0U : kExtOnPath);
  std::vector<bool> in_scope(types().size());
  for (const Binding& each : scope.visible) {
    for (const Column& column : each.table->columns) in_scope[column.type - types().data()] = true;
  }
  std::vector<std::string_view> patterns;
  std::vector<int> weights;
  for (const std::string_view symbol : symbols) {
    for (const auto& [rule, subject] : rules_of(symbol)) {
      if ((rule->needs & unmet) != 0) continue;
      patterns.push_back(rule->pattern);
      const bool apt = subject == nullptr || in_scope[subject - types().data()];
      weights.push_back(rule->weight * (apt ? 20 : 1));
    }
  }
  for (std::size_t left = patterns.size(); left > 0; --left) {
    const std::size_t chosen = by_weight(weights);
    const std::string_view pattern = patterns[chosen];
    if (!pattern.starts_with('[')) return pattern;
    const std::size_t end = pattern.find(']');
    Scope bound = scope;
    if (std::ranges::all_of(split(pattern.substr(1, end - 1), ','), [&](std::string_view binding) {
          const std::size_t colon = binding.find(':');
          return bind(binding.substr(0, colon), binding.substr(colon + 1), bound);
        })) {
      scope = std::move(bound);
      return pattern.substr(pattern.find_first_not_of(' ', end + 1));
    }
    weights[chosen] = 0;
  }
  throw std::logic_error(fmt::format("no rule for {{{}}} applies", symbols.front()));
}

std::string Generator::expand(std::string_view pattern, const Scope& scope) {
  std::string text;
  std::size_t from = 0;
  for (std::size_t at = 0; (at = next_placeholder(pattern, from)) != kNowhere;) {
    const std::size_t end = pattern.find('}', at);
    text += pattern.substr(from, at - from);
    text += placeholder(pattern.substr(at + 1, end - at - 1), scope);
    from = end + 1;
  }
  return text.append(pattern.substr(from));
}

Generator::Scope Generator::narrowed(Scope scope, std::string_view text) {
  const std::vector<std::string_view> words = split(text, ' ');
  if (text.find('@') != kNowhere) scope.visible.clear();
  for (const std::string_view word : std::span(words).subspan(1)) {
    if (word == "flat") {
      scope.forbidden |= kSubquery;
    } else if (word == "immutable") {
      scope.forbidden |= kSubquery | kStable;
    } else if (word == "leaf") {
      scope.depth = 0;
    } else if (word != "@") {
      scope.visible.push_back(scope.names.at(word.substr(1)));
    }
  }
  return scope;
}

std::string Generator::placeholder(std::string_view text, const Scope& outer) {
  Scope scope = narrowed(outer, text);
  const std::vector<std::string_view> path = split(split(text, ' ').front(), '.');
  const std::string_view name = path.front();
  if (const auto bound = scope.names.find(name); bound != scope.names.end()) {
    return property(bound->second, path.size() > 1 ? path[1] : "", scope);
  }
  if (name == "fresh") return std::to_string(++fresh_ * 100);
  if (name == "key_type") return find_type(key_.symbol)->declaration();
  if (const Type* type = find_type(name)) return expression(*type, scope);
  const std::string_view pattern = choose_rule({name}, scope);
  return expand(pattern, scope);
}

std::string Generator::expression(const Type& type, Scope scope) {
  // A bare column or constant is a poor condition.
  const std::size_t leaves = type.symbol == "bool" ? 4 : 55;
  if (scope.depth <= 0 || percent(leaves)) return leaf(type, scope);
  --scope.depth;
  std::vector<std::string_view> symbols = {type.symbol, "type"};
  if (has(type, kSortable)) symbols.emplace_back("sortable");
  if (has(type, kComparable)) symbols.emplace_back("comparable");
  scope.names["R"] = {.type = &type};
  const std::string_view pattern = choose_rule(symbols, scope);
  return "(" + expand(pattern, scope) + ")";
}

std::string Generator::leaf(const Type& type, const Scope& scope) {
  std::vector<std::string> found;
  for (const Binding& each : scope.visible) {
    for (const Column& column : each.table->columns) {
      if (column.type != &type) continue;
      found.push_back(each.text.empty() ? column.name : each.text + "." + column.name);
    }
  }
  for (const Binding& parameter : scope.parameters) {
    if (parameter.type == &type) found.push_back(parameter.text);
  }
  return !found.empty() && percent(70) ? one_of(found) : literal(type);
}

std::string Generator::literal(const Type& type) {
  if (percent(5)) return fmt::format("(NULL::{})", type.name);
  return fmt::format("('{}'::{})", one_of(type.literals), type.name);
}

}  // namespace cleave::test::differential
