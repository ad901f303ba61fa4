// Statements of other roles than the superuser. `alice` has her rights through two groups, `bob`
// has them on some columns, and `keeper` and `heir` own tables.

#include "extension/query/differential/grammar.h"

namespace cleave::test::differential {
namespace {

// clang-format off
constexpr Rule kRoles[] = {
  {"roles", 1, R"(
    CREATE ROLE staff
    CREATE ROLE clerks IN ROLE staff
    CREATE ROLE alice IN ROLE clerks
    CREATE ROLE bob
    CREATE ROLE keeper IN ROLE staff
    CREATE ROLE heir IN ROLE keeper
    GRANT USAGE ON SCHEMA ext, decoy TO PUBLIC
    GRANT CREATE ON SCHEMA public TO keeper
    GRANT ALL ON customers, orders, events, kinds, notes TO staff
    GRANT SELECT (id, k), INSERT (id, k) ON customers, orders, events, kinds, notes TO bob
    ALTER TABLE customers OWNER TO keeper
    ALTER TABLE orders OWNER TO keeper)"},
  {"owner", 2, "keeper"}, {"owner", 1, "heir"},
  {"role", 3, "alice"}, {"role", 1, "keeper"}, {"role", 1, "heir"},
  {"become", 3, "SET ROLE"}, {"become", 1, "SET SESSION AUTHORIZATION"},
  {"privilege", 1, "SELECT"}, {"privilege", 1, "INSERT"}, {"privilege", 1, "UPDATE"}, {"privilege", 1, "DELETE"},
  {"some_statements", 1, "{query}\n {write}\n {statement}"},
  {"as_someone", 1, "{become} {role}\n {some_statements}\n RESET SESSION AUTHORIZATION\n RESET ROLE"},

  {"as_role", 2, "{as_someone}"},
  {"as_role", 2, R"([a:table, c:column, d:column]
    GRANT SELECT ({c}, {d}), UPDATE ({c}) ON {a.name} TO bob
    SET ROLE bob
    {query}
    SELECT {a.id}, {output flat} FROM {a} WHERE {filter flat}
    UPDATE {a} SET {c} = {c.stored flat} WHERE {filter flat} RETURNING {d}
    {beyond_grant}
    RESET ROLE)"},
  {"beyond_grant", 1, "TABLE {a.name}"},
  {"beyond_grant", 1, "SELECT to_jsonb({a.alias}) FROM {a} WHERE {key_filter}"},
  {"beyond_grant", 1, "UPDATE {a} SET {d} = NULL WHERE {key_filter}"},
  {"beyond_grant", 1, "UPDATE {a} SET {c} = NULL WHERE {key_filter} RETURNING *"},
  {"beyond_grant", 2, "{write}"},
  {"as_role", 1, R"([a:table, p:privilege]
    REVOKE {p} ON {a.name} FROM staff
    {as_someone}
    GRANT {p} ON {a.name} TO staff)"},
  {"as_role", 1, R"(
    REVOKE staff FROM clerks
    SET ROLE alice
    {statement}
    RESET ROLE
    GRANT staff TO clerks
    {as_someone})"},
  {"as_role", 1, R"([r:fresh]
    CREATE ROLE guest{r} IN ROLE {group}
    SET ROLE guest{r}
    {some_statements}
    RESET ROLE
    DROP ROLE guest{r})"},
  {"group", 2, "clerks"}, {"group", 1, "pg_read_all_data, pg_write_all_data"},
  {"as_role", 1, R"([a:table]
    CREATE VIEW lent AS SELECT * FROM {a} WHERE {bool flat}
    ALTER VIEW lent OWNER TO {role}
    GRANT SELECT, UPDATE ON lent TO bob
    SET ROLE bob
    SELECT * FROM lent AS {a.alias} WHERE {filter flat}
    UPDATE lent AS {a.alias} SET {assignment flat} WHERE {key_filter} RETURNING *
    RESET ROLE
    DROP VIEW lent)"},
  {"as_role", 5, R"([a:altered]
    ALTER TABLE {a.name} ENABLE ROW LEVEL SECURITY, {force} ROW LEVEL SECURITY
    CREATE POLICY wide ON {a.name} TO staff USING ({a.id} % 3 > 0 OR {bool flat}) {with_check}
    CREATE POLICY narrow ON {a.name} {narrow_policy}
    {as_someone}
    {as_someone}
    DROP POLICY wide ON {a.name}
    DROP POLICY narrow ON {a.name}
    ALTER TABLE {a.name} DISABLE ROW LEVEL SECURITY)"},
  {"force", 1, "FORCE"}, {"force", 1, "NO FORCE"},
  {"with_check", 1, ""}, {"with_check", 2, "WITH CHECK (true)"},
  {"narrow_policy", 2, "AS RESTRICTIVE FOR SELECT TO clerks USING ({bool flat})"},
  {"narrow_policy", 1, "AS RESTRICTIVE FOR UPDATE USING ({bool flat}) WITH CHECK (true)"},
  {"narrow_policy", 1, "AS RESTRICTIVE FOR DELETE USING ({bool flat})"},
  {"narrow_policy", 1, "AS RESTRICTIVE USING (current_user <> 'alice' OR k <> {a.known_key})"},
  {"narrow_policy", 1, "AS RESTRICTIVE FOR SELECT USING (k IN (SELECT k FROM kinds))"},
  {"narrow_policy", 1, "TO {role} USING ({bool flat})"},
};
// clang-format on

}  // namespace

Rules role_rules() { return kRoles; }

}  // namespace cleave::test::differential
