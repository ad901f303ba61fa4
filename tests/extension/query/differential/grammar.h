#pragma once

// The grammar of the generated SQL, as tables of rules. To test a new kind of statement or
// expression, add a row. Its result must be defined:
//
//   - An expression never fails, whatever its arguments, since plans evaluate it on different rows.
//   - LIMIT and window frames need a total order. `id` is unique in each table.
//   - A value that stands for its equals, as in GROUP BY or min(), is shown as `.canonical`.
//   - Floating-point numbers are not summed, and a write can fail in only one way.
//
// A pattern is SQL with placeholders. It may begin with bindings, which the rules below it see too:
//
//   [a:table, T:sortable, x:T flat] SELECT {x.canonical}, {aggregate} FROM {a} GROUP BY {x}
//
// Placeholder     Becomes
//   {symbol}      one of the symbol's rules; for a type's symbol also a column, literal or
//   parameter {fresh}       a number that is new, as are the 99 after it {key_type}    the type of
//   the column `k`, which every table has
//
// Binding         Is                                            Has
//   a:table       a table, whose columns are then in scope      {a}, which is "name AS alias";
//   .name
//     parent      `customers`, where `k` is unique              .alias .id .k .unique (its key)
//     child       any other table                               .known_id .known_key .known_text
//     keyed       one with a primary key                        (of one row); .some_key (any, or
//     $1) altered     any table, without an alias, for DDL          .columns, and for those .values
//     orders      that table, likewise                          or .spread (literals, picked by n)
//     outer       one in scope, but not the last that was bound
//   T:type        a type, or one that is sortable, comparable,  {T}, a new expression each time;
//                 minmax or element                             .name .declaration .literal .stored
//                                                               .min .max
//   c:column      a writable column of `a`, or one of a type,   {c}, its name, and what a type has
//                 as in `c:column ints`
//     spare       one that `a` can do without
//   p:parameter   the next $n; `p:key_parameter` is a key       what a type has
//   x:symbol      one expansion, to be used several times       {x}; .canonical .key .alike
//
// After the symbol, `@a @b` leaves only those tables in scope and `@` none. `flat` forbids
// subqueries, `immutable` also what depends on settings, and `leaf` all rules.
//
// Each line of a pattern is a statement, which runs before the next is generated. A line that is
// only {symbol} may be several again, and those prefer the table `a`.

#include <span>
#include <string_view>

namespace cleave::test::differential {

// Where a rule may be used.
enum Need : unsigned {
  kStable = 1,
  kSubquery = 2,
  kSince16 = 4,
  kSince17 = 8,
  kSince18 = 16,
  // The schema "ext" is on the search path.
  kExtOnPath = 32,
};

struct Rule {
  // "type", "sortable" and "comparable" give a value of any such type, which is bound to R.
  std::string_view symbol;
  // Among the rules of the symbol. One whose first type has no column in scope is chosen less
  // often.
  int weight;
  std::string_view pattern;
  unsigned needs = 0;
};

using Rules = std::span<const Rule>;

// Comments by which a statement says how to run it.
inline constexpr std::string_view kInOrder = "/* in order */";
inline constexpr std::string_view kOnShardsOnly = "/* on shards */";
// With one of the messages that allowed_refusals() lists.
inline constexpr std::string_view kMayBeRefused = "/* may be refused */";

Rules schema_rules();
Rules expression_rules();
Rules query_rules();
Rules write_rules();
Rules ddl_rules();
Rules role_rules();
Rules scene_rules();

}  // namespace cleave::test::differential
