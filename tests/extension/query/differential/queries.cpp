// Statements that only read.

#include "extension/query/differential/grammar.h"

namespace cleave::test::differential {
namespace {

// clang-format off
constexpr Rule kQueries[] = {
  {"output", 3, "[T:type] {T}"},
  {"output", 2, "[T:type] {T leaf}"},
  {"outputs", 4, "{output}, {output}"},
  {"outputs", 2, "{output}, {output}, {output}, {output}"},
  {"outputs", 1, "{a.alias}.*"},
  {"outputs", 1, "{a.alias}, {output}"},

  // On the rows of `a`. Those on its key are what routing looks for.
  {"filter", 8, "{bool}"},
  {"filter", 4, "{bool flat}"},
  {"filter", 2, "true"},
  {"filter", 7, "{key_filter}"},
  {"filter", 2, "{key_filter} AND {bool}"},
  {"filter", 1, "({key_filter} OR {bool})"},
  {"key_filter", 6, "{a.k} = {a.some_key}"},
  {"key_filter", 2, "[x:a.some_key] {x.alike} = {a.k}"},
  {"key_filter", 2, "{a.k} IN ({a.some_key}, {a.some_key}, {a.some_key})"},
  {"key_filter", 1, "{a.k} = ANY (ARRAY[{a.some_key}, NULL, {a.some_key}])"},
  {"key_filter", 1, "{a.k} IS NOT DISTINCT FROM {a.some_key}"},
  {"key_filter", 1, "({a.k} = {a.some_key} OR {a.k} IS NULL)"},
  {"key_filter", 1, "{a.k} >= {a.some_key}"},
  {"key_filter", 1, "{a.k} = (SELECT {a.some_key})"},
  {"key_filter", 2, "{a.id} = {a.known_id}"},

  {"direction", 3, ""}, {"direction", 2, "DESC"},
  {"direction", 1, "NULLS FIRST"}, {"direction", 1, "DESC NULLS LAST"},
  {"sort_key", 1, "[T:sortable] {T flat} {direction}"},
  {"limit", 3, "LIMIT 5"}, {"limit", 1, "LIMIT 1"}, {"limit", 2, "LIMIT 7 OFFSET 2"},
  {"limit", 1, "OFFSET 1"}, {"limit", 1, ""},

  {"join", 5, "JOIN"}, {"join", 3, "LEFT JOIN"}, {"join", 1, "RIGHT JOIN"}, {"join", 1, "FULL JOIN"},
  {"on", 8, "{a.k} = {b.k}"},
  {"on", 3, "{a.k} = {b.k} AND {bool @a @b flat}"},
  {"on", 1, "{a.k} = {b.k} AND {b.k} = {b.some_key}"},
  {"on", 2, "{a.id} % 20 = {b.id} % 20"},
  {"on", 1, "[T:comparable] {a.id} % 3 = {b.id} % 3 AND {T @a flat} = {T @b flat}"},

  {"aggregate", 3, "count(*)"},
  {"aggregate", 2, "[T:type] count({T flat})"},
  {"aggregate", 2, "[T:sortable] count(DISTINCT {T flat})"},
  {"aggregate", 2, "count(*) FILTER (WHERE {bool flat})"},
  {"aggregate", 3, "sum({int flat})"},
  {"aggregate", 1, "sum(DISTINCT {int flat})"},
  {"aggregate", 2, "avg({int flat}) FILTER (WHERE {bool flat})"},
  {"aggregate", 2, "sum({numeric flat})"},
  {"aggregate", 2, "avg({numeric flat})"},
  {"aggregate", 2, "sum({bigint flat})"},
  {"aggregate", 2, "avg({interval flat})"},
  {"aggregate", 1, "var_pop({int flat})"},
  {"aggregate", 3, "[T:minmax] {T.min flat}"},
  {"aggregate", 3, "[T:minmax] {T.max flat}"},
  {"aggregate", 1, "bool_and({bool flat})"},
  {"aggregate", 1, "bool_or({bool flat})"},
  {"aggregate", 1, "bit_or({int flat})"},
  {"aggregate", 1, "bit_xor({int flat})"},
  {"aggregate", 1, "[x:text flat] string_agg({x}, ',' ORDER BY {x})"},
  {"aggregate", 1, "[T:element] array_agg({T @a flat} ORDER BY {a.id})"},
  {"aggregate", 1, "[T:type] jsonb_agg({T @a flat} ORDER BY {a.id} DESC)"},
  {"aggregate", 1, "percentile_disc(0.5) WITHIN GROUP (ORDER BY {int flat})"},
  {"aggregate", 2, "range_agg({range flat})"},

  {"window", 2, "row_number() OVER ({partition} ORDER BY {sort_key}, {a.id})"},
  {"window", 2, "rank() OVER ({partition} ORDER BY {sort_key})"},
  {"window", 2, "sum({int flat}) OVER ({partition})"},
  {"window", 1, "count(*) OVER ({partition} ORDER BY {sort_key} GROUPS 1 PRECEDING)"},
  {"window", 1, "avg({int flat}) OVER ({partition} ORDER BY {a.id} ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING)"},
  {"window", 2, "[T:type] lag({T flat}) OVER ({partition} ORDER BY {a.id})"},
  {"partition", 1, ""},
  {"partition", 2, "PARTITION BY {a.k}"},
  {"partition", 2, "[T:sortable] PARTITION BY {T flat}"},

  {"set_operation", 2, "UNION"}, {"set_operation", 2, "UNION ALL"},
  {"set_operation", 1, "INTERSECT"}, {"set_operation", 1, "EXCEPT ALL"},
  {"locking", 2, "FOR UPDATE"}, {"locking", 1, "FOR SHARE"}, {"locking", 1, "FOR NO KEY UPDATE SKIP LOCKED"},

  {"query", 14, "[a:table] SELECT {a.id}, {outputs} FROM {a} WHERE {filter}"},
  {"query", 1, "[a:table] SELECT {outputs} FROM ONLY {a} WHERE {filter}"},
  {"query", 1, "[a:table] SELECT {outputs} FROM {a} TABLESAMPLE BERNOULLI (100) WHERE {filter}"},
  {"query", 1, "[a:table, b:table] SELECT {a.id}, {b.id}, {output flat} FROM {a} JOIN {b} ON {on} WHERE {filter flat} {locking}"},
  {"query", 2, "[a:table] SELECT {a.id}, {output} FROM {a} WHERE {filter} {locking}"},
  {"query", 6, "[a:table] SELECT {outputs} FROM {a} WHERE {filter} ORDER BY {sort_key}, {a.id} {limit} /* in order */"},
  {"query", 1, "[a:table] SELECT {a.id} FROM {a} WHERE {filter} ORDER BY {sort_key} FETCH FIRST 3 ROWS WITH TIES"},
  {"query", 1, "[a:table, T:sortable, x:T flat] SELECT DISTINCT ON ({x}) {a.id} FROM {a} WHERE {filter} ORDER BY {x}, {a.id} /* in order */"},
  {"query", 1, "[a:table, T:sortable] SELECT count(*) FROM (SELECT DISTINCT {T} FROM {a} WHERE {filter}) d"},
  // The only error that a query is meant to have.
  {"query", 1, "[a:table] SELECT 1000 / ({a.id} - {a.known_id}) FROM {a} WHERE {filter}"},

  {"query", 6, "[a:table] SELECT {aggregate}, {aggregate}, {aggregate} FROM {a} WHERE {filter}"},
  {"query", 6, "[a:table, T:sortable, x:T flat] SELECT {x.canonical}, {aggregate}, {aggregate} FROM {a} WHERE {filter} GROUP BY {x}"},
  {"query", 3, "[a:table] SELECT lower({a.k}::text), {aggregate}, {aggregate} FROM {a} WHERE {filter} GROUP BY {a.k} HAVING count(*) > 1 OR bool_or({bool flat})"},
  {"query", 2, "[a:table] SELECT min({a.id}), {aggregate} FROM {a} GROUP BY {a.k} ORDER BY count(*) DESC, min({a.id}) {limit} /* in order */"},
  {"query", 1, "[a:table] SELECT {a.id} % 3, grouping({a.k}), {aggregate} FROM {a} WHERE {filter} GROUP BY ROLLUP ({a.id} % 3, {a.k})"},
  {"query", 4, "[a:table] SELECT {a.id}, {window}, {window} FROM {a} WHERE {filter}"},

  {"query", 8, "[a:table, b:table] SELECT {a.id}, {b.id}, {outputs flat} FROM {a} {join} {b} ON {on} WHERE {filter flat}"},
  {"query", 2, "[a:table, b:table] SELECT {a.id}, {b.id}, {output flat} FROM {a} {join} {b} ON {on} ORDER BY {sort_key}, 1, 2 {limit} /* in order */"},
  {"query", 4, "[a:table, b:table, T:sortable, x:T flat] SELECT {x.canonical}, {aggregate}, {aggregate} FROM {a} {join} {b} ON {on} WHERE {filter flat} GROUP BY {x}"},
  {"query", 3, "[a:table, b:table, c:table] SELECT {a.id}, {b.id}, {c.id}, {output flat} FROM {a} {join} {b} ON {on} {join} {c} ON {c.k} = {b.k} WHERE {filter flat}"},
  {"query", 1, "[a:table, b:table] SELECT k, {a.id}, {b.id} FROM {a} {join} {b} USING (k) WHERE {filter flat}"},
  {"query", 2, "[a:table, s:table] SELECT {a.id}, l.* FROM {a} LEFT JOIN LATERAL (SELECT {s.id}, {output flat} FROM {s} WHERE {link} ORDER BY {s.id} LIMIT 2) l ON true WHERE {filter @a flat}"},
  {"query", 1, "[a:table] SELECT {a.id}, u.* FROM {a}, unnest({ints flat}) WITH ORDINALITY u WHERE {filter}"},
  {"query", 2, "[a:table, b:table] SELECT {b.id}, g.n, g.v, {output @b} FROM {b} {join} (SELECT {a.k}, count(*) AS n, {aggregate @a} AS v FROM {a} GROUP BY 1) g ON g.k = {b.k}"},
  {"query", 2, "[a:table, b:table] SELECT {b.id}, n.* FROM {b} LEFT JOIN (SELECT {a.k}, {output @a flat} AS v FROM {a} WHERE {filter @a flat}) n ON n.k = {b.k}"},

  {"materialized", 1, ""}, {"materialized", 1, "MATERIALIZED"}, {"materialized", 1, "NOT MATERIALIZED"},
  {"query", 3, "[a:table, b:table] WITH w AS {materialized} (SELECT {a.k}, {output @a} AS v FROM {a} WHERE {filter @a}) SELECT w.v, {b.id}, (SELECT count(*) FROM w) FROM w {join} {b} ON {b.k} = w.k"},
  {"query", 1, "[a:table] WITH RECURSIVE r (id, step) AS (SELECT {a.known_id}, 0 UNION ALL SELECT {a.id}, step + 1 FROM r JOIN {a} ON {a.id} = r.id + 1 WHERE step < 4 AND {bool flat} IS NOT NULL) TABLE r"},
  {"query", 2, "[a:table, b:table] SELECT {int @a} % 9, {text @a} FROM {a} WHERE {filter @a} {set_operation} SELECT {int @b} % 9, {text @b} FROM {b}"},
  {"query", 1, "[a:table, b:table, T:sortable] SELECT count(*) FROM (SELECT {T @a} FROM {a} {set_operation} SELECT {T @b} FROM {b}) u"},
};
// clang-format on

}  // namespace

Rules query_rules() { return kQueries; }

}  // namespace cleave::test::differential
