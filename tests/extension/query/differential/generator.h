#pragma once

// Expands the rules of grammar.h. The same seed and the same tables give the same statements.

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "extension/query/differential/grammar.h"
#include "extension/query/differential/tables.h"

namespace cleave::test::differential {

class Generator {
 public:
  using Run = std::function<void(const std::string& statement)>;

  // `run` must keep `tables` up to date.
  Generator(std::uint32_t seed, int major_version, const Tables& tables, Run run);

  // Generates and runs the statements of one of the symbol's rules, on that table if one is given.
  void play(std::string_view symbol, const Table* table = nullptr);

 private:
  struct Binding {
    // An alias, a column's name, a parameter or an expansion. Empty for a type.
    std::string text{};
    const Type* type = nullptr;
    const Table* table = nullptr;
    KnownRow row{};
  };

  struct Scope {
    std::map<std::string_view, Binding> names{};
    // The tables whose columns an expression may use.
    std::vector<Binding> visible{};
    std::vector<Binding> parameters{};
    const Table* preferred = nullptr;
    bool insist = false;
    // The Needs that cannot be met here.
    unsigned forbidden = 0;
    // How many more rules an expression may nest.
    int depth = 3;
  };

  // generator.cpp
  void play(std::string_view symbol, Scope scope);
  // Returns the rest of the pattern, and has its bindings in `scope`.
  std::string_view choose_rule(const std::vector<std::string_view>& symbols, Scope& scope);
  std::string expand(std::string_view pattern, const Scope& scope);
  // With the words after the placeholder's symbol applied.
  static Scope narrowed(Scope scope, std::string_view text);
  std::string placeholder(std::string_view text, const Scope& outer);
  std::string expression(const Type& type, Scope scope);
  std::string leaf(const Type& type, const Scope& scope);
  std::string literal(const Type& type);

  // bindings.cpp. False if there is nothing to bind, so that another rule must do.
  bool bind(std::string_view name, std::string_view what, Scope& scope);
  bool bind_table(std::string_view name, std::string_view kind, Scope& scope);
  bool bind_column(std::string_view name, std::string_view kind, Scope& scope);
  const Type& choose_type(unsigned traits, const Scope& scope);
  bool has(const Type& type, unsigned traits) const;
  std::string property(const Binding& bound, std::string_view name, const Scope& scope);
  std::string table_property(const Binding& bound, std::string_view name, const Scope& scope);
  std::string key_literal(const KnownRow& row) const;
  KnownRow some_row(const Table& table);

  // The standard's distributions differ between libraries.
  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool percent(std::size_t chance) { return below(100) < chance; }
  template <class T>
  const T& one_of(const std::vector<T>& items) {
    return items[below(items.size())];
  }
  std::size_t by_weight(const std::vector<int>& weights);

  std::mt19937 random_;
  const Tables& tables_;
  Run run_;
  const KeyType& key_;
  unsigned too_new_;
  int aliases_ = 0;
  int fresh_ = 0;
};

// The parts between separators, without empty ones or blanks around them.
std::vector<std::string_view> split(std::string_view text, char separator);

}  // namespace cleave::test::differential
