// Statements that change rows. Each keeps `id` unique, and joins a row with at most one other.

#include "extension/query/differential/grammar.h"

namespace cleave::test::differential {
namespace {

// clang-format off
constexpr Rule kWrites[] = {
  {"write", 6, "{insert}"},
  {"write", 8, "{update}"},
  {"write", 4, "{key_update}"},
  {"write", 3, "{delete}"},
  {"write", 3, "{upsert}"},
  {"write", 3, "{merge}"},
  {"write", 2, "{by_ctid}"},
  {"write", 2, "{writing_query}"},

  {"returning", 3, ""},
  {"returning", 2, "RETURNING {a.alias}.*"},
  {"returning", 3, "RETURNING {a.id}, {a.k}, {output flat}"},
  {"returning", 1, "RETURNING {a.id}, {output}"},
  {"returning", 2, "RETURNING old.*, new.k, new.id", kSince18},

  {"assignment", 6, "[c:column] {c} = {c.stored}"},
  {"assignment", 4, "[c:column, d:column] {c} = {c.stored flat}, {d} = {d.stored flat}"},
  {"assignment", 1, "[c:column, d:column] ({c}, {d}) = (SELECT {c.stored flat}, {d.literal})"},
  {"assignment", 1, "[c:column] {c} = DEFAULT"},
  {"assignment", 6, "[c:column ints] {c}[2] = {int flat} % 1000"},
  {"assignment", 6, "[c:column pair] {c}.tag = {citext leaf}"},
  {"assignment", 6, "[c:column hstore] {c}['red'] = {text leaf}"},
  // For a role that may read no other column.
  {"assignment", 1, "id = {a.id}"},

  {"few", 2, "{key_filter}"},
  {"few", 3, "{a.id} % 6 = {a.known_id} % 6 AND {bool}"},

  {"insert", 2, "[a:parent, f:fresh] INSERT INTO {a} (id, k{a.columns}) VALUES ({f}, {f.key}{a.values @ flat}) {returning}"},
  {"insert", 1, "[a:parent, f:fresh, g:fresh] INSERT INTO {a} (id, k{a.columns}) VALUES ({f}, {f.key}{a.values @ flat}), ({g}, {g.key}{a.values @ flat}) {returning}"},
  {"insert", 1, "[a:parent] INSERT INTO {a} (id, k) VALUES ({fresh}, {a.known_key})"},
  {"insert", 5, "[a:child, p:parent] INSERT INTO {a} (id, k{a.columns}) VALUES ({fresh}, {p.known_key}{a.values @ flat}) {returning @a}"},
  {"insert", 2, "[a:child, p:parent] INSERT INTO {a} (k, id{a.columns}) VALUES ({p.some_key}, {fresh}{a.values @ flat}), ({p.some_key}, {fresh}{a.values @ flat}) {returning @a}"},
  {"insert", 1, "[a:child, f:fresh] INSERT INTO {a} (id, k) VALUES ({f}, {f.key}) {returning}"},
  {"insert", 1, "[a:child] INSERT INTO {a} (id) VALUES ({fresh}) {returning}"},
  {"insert", 3, "[a:child, b:keyed] INSERT INTO {a} (id, k{a.columns}) SELECT {fresh} + row_number() OVER (ORDER BY {b.id}), {b.k}{a.values @b flat} FROM {b} WHERE {b.k} IS NOT NULL AND {bool @b} ORDER BY {b.id} LIMIT 6 {returning @a}"},

  {"insert", 1, "[a:child, p:parent, q:parent] COPY {a.name} (id, k) FROM PROGRAM 'echo {fresh},{p.known_text}; echo {fresh},{q.known_text}' (FORMAT csv)"},

  {"update", 8, "[a:table] UPDATE {a} SET {assignment} WHERE {filter} {returning}"},
  {"update", 2, "[a:child, b:parent] UPDATE {a} SET {assignment} FROM {b} WHERE {a.k} = {b.k} AND {filter flat} {returning}"},
  {"update", 1, "[a:table, b:table] UPDATE {a} SET {assignment} FROM {b} WHERE {b.id} = {b.known_id} AND {filter flat} {returning}"},
  {"update", 1, "[a:table, s:table] UPDATE {a} SET {assignment @a} WHERE {a.k} IN (SELECT {s.k} FROM {s} WHERE {bool @s flat}) {returning @a}"},

  // No two rows get the same key, whichever is changed first.
  {"shifted_id", 1, "{a.id} + {digit}000000"},
  {"key_update", 4, "[a:parent, n:shifted_id] UPDATE {a} SET k = {n.key} WHERE {few} {returning}"},
  {"key_update", 4, "[a:child, p:parent] UPDATE {a} SET k = {p.some_key} WHERE {few @a} {returning @a}"},
  {"key_update", 2, "[a:child, p:parent] UPDATE {a} SET {assignment @a}, k = {p.some_key} WHERE {few @a} {returning @a}"},
  {"key_update", 1, "[a:child, p:parent] UPDATE {a} SET k = {p.k} FROM {p} WHERE {p.id} = {p.known_id} AND {few @a} {returning}"},
  {"key_update", 1, "[a:table] UPDATE {a} SET k = {a.k} WHERE {filter} {returning}"},
  {"key_update", 1, "[a:child] UPDATE {a} SET id = {fresh} WHERE {a.id} = {a.known_id} {returning}"},

  {"delete", 5, "[a:table] DELETE FROM {a} WHERE {few} {returning}"},
  {"delete", 2, "[a:table, b:parent] DELETE FROM {a} USING {b} WHERE {a.k} = {b.k} AND {few} {returning}"},

  {"on_conflict", 1, "ON CONFLICT DO NOTHING"},
  {"on_conflict", 2, "[c:column] ON CONFLICT ({a.unique}) DO UPDATE SET {c} = excluded.{c}"},
  {"on_conflict", 2, "ON CONFLICT ({a.unique}) DO UPDATE SET {assignment @a} WHERE {bool @a}"},
  {"on_conflict", 1, "ON CONFLICT ON CONSTRAINT {a.name}_pkey DO UPDATE SET {assignment @a}"},
  {"upsert", 3, "[a:keyed] INSERT INTO {a} (id, k{a.columns}) VALUES ({a.known_id}, {a.known_key}{a.values @ flat}) {on_conflict} {returning}"},
  {"upsert", 1, "[a:parent, f:fresh] INSERT INTO {a} (id, k) VALUES ({f}, {f.key}), ({fresh}, {a.known_key}) {on_conflict} {returning}"},
  {"upsert", 1, "[a:parent, f:fresh] INSERT INTO {a} (id, k) VALUES ({f}, {a.known_key}) ON CONFLICT (k) DO UPDATE SET k = {f.key} {returning}"},
  {"upsert", 1, "[a:keyed] INSERT INTO {a} (id, k) SELECT id, k FROM {a.name} WHERE id % 4 = 1 {on_conflict} {returning}"},

  {"when_matched", 4, "WHEN MATCHED THEN UPDATE SET {assignment flat}"},
  {"when_matched", 2, "WHEN MATCHED AND {a.id} % 7 = 0 THEN DELETE WHEN MATCHED AND {bool flat} THEN UPDATE SET {assignment flat}"},
  {"when_matched", 1, "WHEN MATCHED AND {bool flat} THEN DO NOTHING WHEN MATCHED THEN UPDATE SET {assignment flat}"},
  {"merge_returning", 1, ""},
  {"merge_returning", 2, "RETURNING merge_action(), {a.alias}.*", kSince17},
  {"merge", 3, "[a:child, b:parent] MERGE INTO {a} USING {b} ON {a.k} = {b.k} {when_matched} WHEN NOT MATCHED AND {b.id} = {b.known_id} THEN INSERT (id, k{a.columns}) VALUES ({fresh}, {b.k}{a.values @b flat}) {merge_returning}"},
  {"merge", 2, "[a:parent, f:fresh] MERGE INTO {a} USING (VALUES ({f}, {f.key}), ({fresh}, {a.known_key})) v (id, k) ON {a.k} = v.k {when_matched} WHEN NOT MATCHED THEN INSERT (id, k) VALUES (v.id, v.k) {merge_returning}"},
  {"merge", 1, "[a:child, p:parent] MERGE INTO {a} USING {p} ON {p.id} = {p.known_id} AND {a.id} % 6 = 1 WHEN MATCHED THEN UPDATE SET k = {p.k} {merge_returning}"},
  {"merge", 1, "[a:child, b:parent] MERGE INTO {a} USING {b} ON {a.k} = {b.k} AND {bool flat} WHEN NOT MATCHED BY SOURCE THEN UPDATE SET {assignment @a flat} {merge_returning}", kSince17},

  {"chosen_ctids", 3, "SELECT ctid FROM {a} WHERE {filter flat} ORDER BY id LIMIT 3"},
  {"chosen_ctids", 1, "SELECT ctid FROM {a} WHERE {few}"},
  {"chosen_ctids", 1, "SELECT ctid FROM {a} ORDER BY id DESC LIMIT 2 FOR UPDATE SKIP LOCKED"},
  {"ctid_filter", 3, "ctid IN ({chosen_ctids})"},
  {"ctid_filter", 2, "ctid = ANY (ARRAY({chosen_ctids}))"},
  {"ctid_filter", 2, "ctid = (SELECT ctid FROM {a.name} WHERE id = {a.known_id})"},
  {"ctid_filter", 1, "(tableoid, ctid) IN (SELECT tableoid, ctid FROM {a} WHERE {few})"},
  {"by_ctid", 3, "[a:table] DELETE FROM {a} WHERE {ctid_filter} {returning}"},
  {"by_ctid", 3, "[a:table] UPDATE {a} SET {assignment} WHERE {ctid_filter} {returning}"},
  {"by_ctid", 1, "[a:table] WITH batch AS ({chosen_ctids}) DELETE FROM {a} USING batch WHERE {a.alias}.ctid = batch.ctid {returning}"},
  {"by_ctid", 1, "[a:table] SELECT {a.id} FROM {a} WHERE {ctid_filter}"},
  {"by_ctid", 1, "[a:table] SELECT count(DISTINCT ctid) = count(*) FROM {a}"},

  {"writing_query", 2, "[a:table] WITH changed AS (UPDATE {a} SET {assignment} WHERE {filter} RETURNING *) SELECT changed.*, before.* FROM changed JOIN {a.name} before USING (id)"},
  {"writing_query", 1, "[a:table] WITH gone AS (DELETE FROM {a} WHERE {few} RETURNING id, k) INSERT INTO events (id, k) SELECT {fresh} + row_number() OVER (ORDER BY id), k FROM gone ORDER BY id LIMIT 9 RETURNING id, k"},

  // Through the cursor `walk`, on `a`.
  {"at_cursor", 3, "UPDATE {a} SET {assignment} WHERE CURRENT OF walk {returning}"},
  {"at_cursor", 1, "DELETE FROM {a} WHERE CURRENT OF walk {returning}"},
  {"at_cursor", 1, "[n:shifted_id] UPDATE {a} SET k = {n.key} WHERE CURRENT OF walk {returning}"},
};
// clang-format on

}  // namespace

Rules write_rules() { return kWrites; }

}  // namespace cleave::test::differential
